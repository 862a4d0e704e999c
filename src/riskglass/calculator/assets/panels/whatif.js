// Sliders for the modifiable predictors. They never change the answers or the risk above.
App.addPanel((data) => {
  const { el, chip, card } = Dom;
  const movable = (question) => question.modifiable && question.needed && (question.levels.length || question.observed);
  if (!data.trusted || !data.questions.some(movable)) return null;

  const [levers, outcome, sentence] = [el("div"), el("p", { class: "compared", "aria-hidden": "true" }), el("p", { id: "what-if-sentence", role: "status" })];
  const reset = el("button", { type: "button", onclick: begin }, "Reset");
  const element = card("what-if", "What if", reset, outcome, levers, sentence);
  const moved = new Map();
  let state;

  function move(i, value) {
    if (Math.abs(value - state.answers[i].value) <= 1e-12 * Math.abs(value)) moved.delete(i);
    else moved.set(i, { ...state.answers[i], value });
    show();
  }

  /** It covers the study's range in round steps, and always has a stop at the answer itself. */
  function stops(question, { value, unit }) {
    const [low, high] = question.observed.map((end) => Answers.inUnit(unit, end));
    const finest = unit === question.units[0] ? -question.decimals : -Infinity;
    const power = Math.max(Math.floor(Math.log10((high - low) / 30 || 1)), finest);
    const found = [value];
    for (let step = Math.ceil(low / 10 ** power - 1e-9); step <= high / 10 ** power + 1e-9; step++) {
      const stop = Answers.coded(unit, Number(`${step}e${power}`));
      if (stop !== value) found.push(stop);
    }
    return found.sort((a, b) => a - b);
  }

  function slider(question, answer, i) {
    const values = stops(question, answer);
    const shown = el("b");
    const input = el("input", { type: "range", autocomplete: "off", "aria-label": `What if: ${answer.unit.title}`, max: values.length - 1, value: values.indexOf(answer.value) });
    const label = () => (shown.textContent = input.ariaValueText = Words.stated(question, { ...answer, value: values[input.value] }));
    input.addEventListener("input", () => {
      label();
      move(i, values[input.value]);
    });
    label();
    return el("div", { class: "lever" }, el("div", { class: "ends" }, el("span", {}, answer.unit.title), shown), input);
  }

  function switcher(question, answer, i) {
    // Nobody can become someone who never smoked.
    const open = (level, value) => value === answer.value || !/never/i.test(level);
    const chips = question.levels.map((level, value) => open(level, value) && chip({ name: `what-if-${i}`, checked: value === answer.value, oninput: () => move(i, value) }, level));
    return el("div", { class: "lever", role: "radiogroup", "aria-label": `What if: ${question.title}` }, el("div", {}, question.title), el("div", { class: "chips" }, chips));
  }

  function lever(question, i) {
    const answer = state.answers[i];
    if (!movable(question)) return [];
    if (answer.status === "unknown") return el("p", { class: "lever quiet" }, `${question.title} is unknown, so it cannot be moved.`);
    return (question.levels.length ? switcher : slider)(question, answer, i);
  }

  function show() {
    const { output, answers } = state;
    const changes = [...moved].sort(([a], [b]) => a - b).map(([i, after]) => ({ question: data.questions[i], before: answers[i], after }));
    const values = [...state.values];
    for (const { question, after } of changes) values[question.place] = after.value;
    const [risk, newRisk] = [state.risks[output], Model.risk(data.model, values)[output]];
    const figure = (title, value) => el("span", {}, el("span", { class: "quiet" }, title), el("b", {}, Words.percent(value, 1)));
    outcome.replaceChildren(figure("As answered", risk), el("span", { class: "quiet" }, "→"), figure("With the changes", newRisk));
    sentence.textContent = changes.length
      ? Words.whatIfSentence(data, output, changes, risk, newRisk)
      : `Move a value to see the ${data.noun} of ${data.names[output]} that the model associates with it, when every other answer stays the same.`;
    element.classList.toggle("untouched", !changes.length);
  }

  function begin() {
    moved.clear();
    levers.replaceChildren(...data.questions.flatMap(lever));
    show();
  }

  function update(next) {
    const sameAnswers = next === state;
    state = next;
    (sameAnswers ? show : begin)();
  }
  return { element, update };
});
