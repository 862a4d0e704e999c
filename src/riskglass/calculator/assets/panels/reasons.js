// The patient's sentences, and the waterfall from the average to their risk. With several levels, a
// table comes first that explains them all, since what raises one level must lower another.
App.addPanel((data) => {
  if (!data.trusted || !data.model.background) return null;
  const { el, card } = Dom;
  const MOST_ROWS = 10;

  const breakable = (name) => name.split("_").flatMap((word, i) => (i ? ["_", el("wbr"), word] : word));

  const heading = (title, value) => el("th", { scope: "row" }, breakable(title), value && [" ", el("span", { class: "quiet" }, value)]);

  function signed(part, digits) {
    const size = Words.number(100 * part, digits);
    return Number(size) > 0 ? `+${size}` : size;
  }

  function steps(state) {
    const all = Words.ranked(data, state).filter(({ question }) => question.needed);
    const rows = all.map(({ question, answer, part }) => ({ title: answer.unit.title, value: Words.stated(question, answer), part }));
    if (rows.length <= MOST_ROWS) return rows;
    const rest = rows.splice(MOST_ROWS - 1);
    return [...rows, { title: `${rest.length} other answers`, part: rest.reduce((sum, { part }) => sum + part, 0) }];
  }

  function waterfall(state) {
    const [risk, average] = [state.risks[state.output], data.average[state.output]];
    const digits = data.digits[state.output] + 1;
    const rows = steps(state);
    const path = [average];
    for (const { part } of rows) path.push(path.at(-1) + part);
    const [low, high] = [Math.min(...path), Math.max(...path)];
    const width = Math.max(high - low, 10 ** -(digits + 1) * 5);
    const at = (value) => `${50 + (100 * (value - (low + high) / 2)) / width}%`;
    const mark = (kind, value, more) => el("i", { class: kind, style: { left: at(value), ...more } });
    const row = (kind, title, value, marks, text) =>
      el("tr", { class: kind }, heading(title, value), el("td", { class: "plot" }, el("div", {}, marks)), el("td", {}, text));
    const step = ({ title, value, part }, i) => {
      const bar = mark("bar", Math.min(path[i], path[i + 1]), { width: `${(100 * Math.abs(part)) / width}%` });
      return row(part > 0 ? "more" : "less", title, value, [mark("from", path[i]), mark("to", path[i + 1]), bar], signed(part, digits));
    };
    return el(
      "table",
      { id: "waterfall" },
      el("caption", { class: "quiet" }, `From the average to this ${data.noun}, in percentage points`),
      el(
        "tbody",
        {},
        row("total", "Average", "", [mark("to", average), mark("pin", average)], Words.percent(average, digits)),
        rows.map(step),
        row("total", `This ${data.noun}`, "", [mark("from", risk), mark("pin", risk)], Words.percent(risk, digits)),
      ),
    );
  }

  function everyLevel({ answers, risks, explanation }) {
    const digits = Math.max(...data.digits) + 1;
    const size = ({ parts }) => Math.max(...parts.map(Math.abs));
    const rows = data.questions
      .flatMap((question, i) => (question.needed ? { title: answers[i].unit.title, value: Words.stated(question, answers[i]), parts: explanation.contributions.map((each) => each[question.place]) } : []))
      .sort((a, b) => size(b) - size(a));
    const rest = rows.length > MOST_ROWS ? rows.splice(MOST_ROWS - 1) : [];
    if (rest.length) rows.push({ title: `${rest.length} other answers`, parts: risks.map((_, k) => rest.reduce((sum, { parts }) => sum + parts[k], 0)) });
    const row = (kind, title, value, cells) => el("tr", { class: kind }, heading(title, value), cells.map((text) => el("td", {}, text)));
    const total = (title, shares) => row("total", title, "", shares.map((share) => Words.percent(share, digits)));
    const table = el(
      "table",
      { id: "every-level", class: "by-level" },
      el("caption", { class: "quiet" }, "From the average to each level, in percentage points"),
      el("tr", {}, el("td"), data.levels.map((level) => el("th", { scope: "col" }, level))),
      total("Average", data.average),
      rows.map(({ title, value, parts }) => row(false, title, value, parts.map((part) => signed(part, digits)))),
      total("This patient", risks),
    );
    return el("div", { class: "scrolls" }, table);
  }

  function method({ explanation, output }) {
    const error = Words.number(100 * Math.max(...explanation.errors[output]), data.digits[output] + 2);
    const how = explanation.exact ? "Exact Shapley values" : `Shapley values estimated by sampling (standard errors up to ${error} percentage points)`;
    return `These are associations, not causes. ${how}; they add up to the ${data.noun}, apart from rounding.`;
  }

  const body = el("div");
  const several = data.levels.length > 1;
  const element = card("reasons", `What lies behind ${several ? "each" : "this"} ${data.noun}`, body);

  function update(state) {
    element.ariaBusy = String(!state.explanation);
    // The last patient's reasons go at once; their room is kept, so that the page does not jump.
    body.style.minHeight = state.explanation ? "" : `${body.offsetHeight}px`;
    if (!state.explanation) return body.replaceChildren(el("p", { class: "quiet" }, "Working it out…"));
    const [opening, ...reasons] = Words.patientSentences(data, state);
    const chosen = [el("div", { id: "sentences" }, el("p", {}, opening), el("ul", {}, reasons.map((sentence) => el("li", {}, sentence)))), waterfall(state)];
    body.replaceChildren(
      ...(several ? [everyLevel(state), el("div", { class: "neutral on-screen" }, el("h3", {}, `More about ${data.names[state.output]}`), chosen)] : chosen),
      el("p", { class: "quiet", id: "method" }, method(state)),
    );
  }
  return { element, update };
});
