// Sliders for the modifiable predictors. They never change the answers or the risk above.
App.addPanel((data) => {
  const { el, chip, card } = Dom;
  const movable = (question) => question.modifiable && question.needed && (question.levels.length || question.observed);
  if (!data.trusted || !data.questions.some(movable)) {
    const element = card("no-what-if", "What if", el("p", {}, whyNot()));
    element.classList.add("on-screen");
    return { element, update() {} };
  }

  function whyNot() {
    const modifiable = data.questions.filter((question) => question.modifiable);
    const titles = (questions) => Words.listed(questions.map(({ title }) => title));
    const needed = modifiable.filter((question) => question.needed);
    if (!data.trusted) return "No answer can be moved, since the model was not shown to do better than chance.";
    if (needed.length) return `No answer can be moved, since the model gives no range for ${titles(needed)}.`;
    if (modifiable.length) return `No answer can be moved: in this model the ${data.noun} does not depend on ${titles(modifiable)}.`;
    return "No answer can be moved, since none is marked as something that a patient can change. The study’s author can mark predictors as modifiable.";
  }

  const several = data.levels.length > 1;
  const [levers, outcome, sentence] = [el("div"), el("div", { class: "compared", "aria-hidden": "true" }), el("p", { id: "what-if-sentence", role: "status" })];
  const reset = el("button", { type: "button", onclick: begin }, "Reset");
  const element = card("what-if", "What if", reset, outcome, levers, sentence);
  const moved = new Map();
  let state;

  function move(i, value) {
    if (Math.abs(value - state.answers[i].value) <= 1e-12 * Math.abs(value)) moved.delete(i);
    else moved.set(i, { ...state.answers[i], value });
    show();
  }

  /** What would be impossible if the answer at `i` moved to `value`, with the others as they stand. */
  function contradiction(i, value) {
    const answers = state.answers.map((answer, at) => (at === i ? { value } : (moved.get(at) ?? answer)));
    return Answers.contradictions(data, answers)[0];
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
    const limit = el("p", { class: "note", role: "status" });
    let last = Number(input.value);
    input.addEventListener("input", () => {
      let stop = Number(input.value);
      const found = contradiction(i, values[stop]);
      while (stop !== last && contradiction(i, values[stop])) stop += Math.sign(last - stop);
      limit.textContent = found ? `${data.questions[found.lower].title} must stay lower than ${data.questions[found.upper].title}.` : "";
      input.value = last = stop;
      label();
      move(i, values[stop]);
    });
    label();
    return el("div", { class: "lever" }, el("div", { class: "ends" }, el("span", {}, answer.unit.title), shown), input, limit);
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

  function beforeAndAfter(risks, newRisks) {
    const [titles, percent] = [["As answered", "With the changes"], (risk) => Words.percent(risk, 1)];
    if (several) {
      const row = (level, k) => el("tr", {}, el("th", {}, level), el("td", {}, percent(risks[k])), el("td", {}, percent(newRisks[k])));
      return [el("table", { class: "by-level" }, el("tr", {}, el("td"), titles.map((title) => el("th", { class: "quiet" }, title))), data.levels.map(row))];
    }
    const figure = (title, [risk]) => el("span", {}, el("span", { class: "quiet" }, title), el("b", {}, percent(risk)));
    return [figure(titles[0], risks), el("span", { class: "quiet" }, "→"), figure(titles[1], newRisks)];
  }

  function show() {
    const { risks, answers } = state;
    const changes = [...moved].sort(([a], [b]) => a - b).map(([i, after]) => ({ question: data.questions[i], before: answers[i], after }));
    const values = [...state.values];
    for (const { question, after } of changes) values[question.place] = after.value;
    const newRisks = Model.risk(data.model, values);
    outcome.replaceChildren(...beforeAndAfter(risks, newRisks));
    sentence.textContent = changes.length
      ? Words.whatIfSentence(data, changes, risks, newRisks)
      : `Move a value to see the ${data.noun} of ${several ? "each level" : data.names[0]} that the model associates with it, when every other answer stays the same.`;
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
