// The patient's sentences, and the waterfall from the average to their risk.
App.addPanel((data) => {
  if (!data.trusted || !data.model.background) return null;
  const { el, card } = Dom;
  const MOST_ROWS = 10;

  const breakable = (name) => name.split("_").flatMap((word, i) => (i ? ["_", el("wbr"), word] : word));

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
      el("tr", { class: kind }, el("th", { scope: "row" }, breakable(title), value && [" ", el("span", { class: "quiet" }, value)]), el("td", { class: "plot" }, el("div", {}, marks)), el("td", {}, text));
    const step = ({ title, value, part }, i) => {
      const bar = mark("bar", Math.min(path[i], path[i + 1]), { width: `${(100 * Math.abs(part)) / width}%` });
      const size = Words.number(100 * part, digits);
      return row(part > 0 ? "more" : "less", title, value, [mark("from", path[i]), mark("to", path[i + 1]), bar], Number(size) > 0 ? `+${size}` : size);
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

  function method({ explanation, output }) {
    const error = Words.number(100 * Math.max(...explanation.errors[output]), data.digits[output] + 2);
    const how = explanation.exact ? "Exact Shapley values" : `Shapley values estimated by sampling (standard errors up to ${error} percentage points)`;
    return `These are associations, not causes. ${how}; they add up to the ${data.noun}, apart from rounding.`;
  }

  const body = el("div");
  const element = card("reasons", `What lies behind this ${data.noun}`, body);

  function update(state) {
    element.ariaBusy = String(!state.explanation);
    // The last patient's reasons go at once; their room is kept, so that the page does not jump.
    body.style.minHeight = state.explanation ? "" : `${body.offsetHeight}px`;
    if (!state.explanation) return body.replaceChildren(el("p", { class: "quiet" }, "Working it out…"));
    const [opening, ...reasons] = Words.patientSentences(data, state);
    body.replaceChildren(
      el("div", { id: "sentences" }, el("p", {}, opening), el("ul", {}, reasons.map((sentence) => el("li", {}, sentence)))),
      waterfall(state),
      el("p", { class: "quiet", id: "method" }, method(state)),
    );
  }
  return { element, update };
});
