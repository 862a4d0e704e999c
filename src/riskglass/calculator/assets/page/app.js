// Keeps the page in step with the answers.
//
// To add a panel, list its script in page.py and call App.addPanel(create) there. `create(data)`
// returns nothing, or an `element` and `update(state)`, which is called whenever there is a risk:
//   state.answers       one for each of data.questions (see answers.js)
//   state.values        the coded predictors, as Model.risk takes them
//   state.risks         one for each of data.levels
//   state.output        the level being looked at
//   state.explanation   null until it has been worked out (see shapley.js)
// On paper, panels flow into two columns, and sheet.js picks the size of type: give sizes in rem.
const App = (() => {
  const { el, byId } = Dom;
  const SLICE_MS = 12;
  const TYPING_MS = 700;
  const EXPLAIN_AFTER_MS = 120;

  const data = Model.unpack(byId("data").textContent);
  const fields = data.questions.map((question) => Form.field(question, data));
  const panels = [];
  let state = null;
  let chosenOutput = null;
  let typingTimer;

  const readAnswers = () => Answers.together(data, fields.map((field) => field.read()));

  function addPanel(create) {
    const panel = create(data);
    if (!panel) return;
    panels.push(panel);
    byId("panels").append(panel.element);
  }

  /** Work in slices, so that the form never freezes, and give up if the answers change. */
  function explainLater(mine) {
    const steps = (mine.steps = Shapley.explain(data.model, mine.values));
    // Timers crawl in a background tab; messages do not.
    const { port1, port2 } = new MessageChannel();
    port1.onmessage = () => {
      for (const end = performance.now() + SLICE_MS; state === mine && !mine.explanation; ) {
        if (performance.now() > end) return port2.postMessage(null);
        const { done, value } = steps.next();
        if (done) mine.explanation = value;
      }
      port1.close();
      if (state === mine) draw();
    };
    setTimeout(() => port2.postMessage(null), EXPLAIN_AFTER_MS);
  }

  /** A printer will not wait for the slices. */
  function finishExplaining() {
    if (!state?.steps || state.explanation) return;
    while (!state.explanation) {
      const { done, value } = state.steps.next();
      if (done) state.explanation = value;
    }
    draw();
  }

  /** The places of the questions that stand in the way of a risk. */
  function obstacles(answers) {
    const where = (test) => [...answers.keys()].filter((i) => test(answers[i].status, data.questions[i]));
    const needed = where((_, question) => question.needed);
    return {
      wrong: where((status) => status === "wrong"),
      empty: where((status, question) => status === "empty" && question.needed),
      allUnknown: needed.length > 0 && needed.every((i) => answers[i].status === "unknown"),
    };
  }

  function stateOf(answers) {
    const values = new Array(data.predictors).fill(NaN);
    data.questions.forEach(({ place }, i) => (values[place] = answers[i].value));
    const risks = Model.risk(data.model, values);
    return risks.every(Number.isFinite) ? { answers, values, risks, explanation: null } : null;
  }

  function showObstacles({ wrong, empty, allUnknown }) {
    const link = (i) => el("button", { type: "button", onclick: fields[i].focus }, data.questions[i].title);
    const list = (text, places) => (places.length ? [el("p", {}, text), el("div", { class: "chips" }, places.map(link))] : []);
    const lines = [...list("To correct:", wrong), ...list("Still to answer, or to mark Unknown:", empty)];
    const otherwise = allUnknown ? "Every answer is unknown, so there is nothing to base a risk on." : "The model gives no risk for these answers.";
    byId("reasons-to-wait").replaceChildren(...(lines.length ? lines : [el("p", {}, otherwise)]));
    const [places, verb] = wrong.length ? [wrong, "correct"] : [empty, "go"];
    const count = `${places.length} ${places.length === 1 ? "answer" : "answers"} to ${verb}`;
    showBar(places.length ? count : "No risk yet", places.length ? "Next" : "Why?", fields[places[0]]?.focus ?? showResults);
  }

  function showResults() {
    byId("results").scrollIntoView();
    byId("risk-title").focus({ preventScroll: true });
  }

  function showBar(text, action, onclick) {
    byId("bar").replaceChildren(el("b", {}, text), el("span", {}, action));
    byId("bar").onclick = onclick;
  }

  /** The bar stands in for the result while the form is in view and the result is not. */
  function placeBar() {
    const [form, results] = ["form", "results"].map((id) => byId(id).getBoundingClientRect());
    const resultInView = results.top > -80 && results.top < 0.8 * innerHeight;
    byId("bar").hidden = resultInView || form.bottom < 0.5 * innerHeight;
  }

  function draw() {
    state.output = chosenOutput ?? state.risks.indexOf(Math.max(...state.risks));
    for (const panel of panels) panel.update(state);
    const name = data.levels.length > 1 ? data.levels[state.output] : "Risk";
    showBar(`${name}: ${Words.percent(state.risks[state.output], data.digits[state.output])}`, "See the result", showResults);
  }

  /** Messages wait for a pause in the typing. The risk never does, so it is never out of date. */
  function showMessages(answers, typing) {
    clearTimeout(typingTimer);
    fields.forEach((field, i) => field.show(answers[i], { typing }));
    if (typing) return (typingTimer = setTimeout(showMessages, TYPING_MS, answers, false));
    const problems = answers.flatMap(({ message }, i) => (message ? `${data.questions[i].title}: ${message}` : []));
    const spoken = [...problems, state ? byId("bar").firstChild.textContent : ""].join(" ");
    if (byId("spoken").textContent !== spoken) byId("spoken").textContent = spoken;
  }

  function refresh({ typing = false } = {}) {
    const answers = readAnswers();
    const found = obstacles(answers);
    state = found.wrong.length || found.empty.length || found.allUnknown ? null : stateOf(answers);
    byId("waiting").hidden = Boolean(state);
    byId("panels").hidden = !state;
    if (state) draw();
    else showObstacles(found);
    if (state && data.trusted && data.model.background) explainLater(state);
    showMessages(answers, typing);
    placeBar();
  }

  function chooseOutput(output) {
    chosenOutput = output;
    draw();
  }

  /** Units stay as they were chosen: they are the clinic's, not the patient's. */
  function clear() {
    fields.forEach((field) => field.clear());
    chosenOutput = null;
    refresh();
  }

  function onEnter({ key, target }) {
    if (key !== "Enter" || target.type !== "text") return;
    const at = fields.findIndex((field) => field.element.contains(target));
    const answers = readAnswers();
    showMessages(answers, false);
    if (answers[at].status !== "wrong") (fields[at + 1]?.focus ?? showResults)();
  }

  function start() {
    byId("questions").append(...fields.map((field) => field.element));
    byId("questions").addEventListener("input", ({ target }) => refresh({ typing: target.type === "text" }));
    byId("questions").addEventListener("keydown", onEnter);
    byId("clear").addEventListener("click", clear);
    // The Back button must not bring back the last patient.
    addEventListener("pagehide", clear);
    addEventListener("scroll", placeBar);
    addEventListener("resize", placeBar);
    byId("no-script").remove();
    byId("form").hidden = byId("results").hidden = false;
    refresh();
  }

  addEventListener("DOMContentLoaded", start);
  return { data, addPanel, chooseOutput, finishExplaining, current: () => state };
})();
