// The risk: a percentage, a multiple of the average, an icon array and the threshold.
App.addPanel((data) => {
  const { el, svg, byId, chip, card } = Dom;
  const { percent, number } = Words;
  const PERSON = "m5 .9a1.9 1.9 0 1 0 .01 0zm-3.3 10.4v-3.2a2.8 2.8 0 0 1 2.8-2.8h1a2.8 2.8 0 0 1 2.8 2.8v3.2z";
  const DOT = "m5 2.3a3.7 3.7 0 1 0 .01 0z";

  /** Where the outcome is rare, 100 figures would all look the same, so there are 1,000. */
  function iconArray(risk, digits, name) {
    const [total, across, shape, height] = digits ? [1000, 50, DOT, 10] : [100, 20, PERSON, 13];
    const count = Number(number(100 * risk, digits).replace(".", ""));
    const many = count === 0 ? "fewer than 1" : count === total ? `more than ${total - 1}` : `about ${count}`;
    const caption = `Of ${number(total, 0)} people with these answers, the model expects ${many} to have ${name}.`;
    const icons = (from, to) => Array.from({ length: to - from }, (_, i) => from + i).map((i) => `M${(i % across) * 10} ${Math.floor(i / across) * height}${shape}`);
    const picture = svg(
      "svg",
      { class: data.levels.length > 1 && "neutral", viewBox: `0 0 ${across * 10} ${(total / across) * height + 1}`, "aria-hidden": "true" },
      svg("path", { class: "affected", d: icons(0, count).join("") }),
      svg("path", { class: "spared", d: icons(count, total).join("") }),
    );
    return el("figure", {}, picture, el("figcaption", {}, caption));
  }

  function threshold(risk) {
    const top = [0.01, 0.02, 0.05, 0.1, 0.2, 0.5].find((end) => end >= 1.2 * risk && end >= 3 * data.threshold) ?? 1;
    const at = (value) => `${(100 * value) / top}%`;
    const left = at(data.threshold);
    const label = el("span", { class: "quiet", style: { left, transform: `translateX(-${left})` } }, `Threshold ${Words.figures(100 * data.threshold)}%`);
    const track = el("div", { class: "track" }, label, el("i", { class: "flagged", style: { left } }), el("i", { class: "pin", style: { left: at(risk) } }));
    const ends = el("div", { class: "ends quiet" }, el("span", {}, "0%"), el("span", {}, percent(top, 0)));
    return [
      el("h3", {}, risk < data.threshold ? "Under the threshold" : "At or above the threshold"),
      el("div", { "aria-hidden": "true" }, track, ends),
      el("p", { id: "threshold-sentence" }, Words.thresholdSentence(data, risk)),
    ];
  }

  function cautions({ answers, values }) {
    const having = (status) => data.questions.filter((question, i) => question.needed && answers[i].status === status).map(({ title }) => title);
    // A usual height and a usual weight can make an unheard-of body mass index.
    const columns = Transforms.columns(values, data.model.steps);
    const derived = data.derived.filter(({ column, observed }) => columns[column] < observed[0] || columns[column] > observed[1]);
    const [unknown, outside] = [having("unknown"), [...having("outside"), ...derived.map(({ title }) => title)]];
    return [
      !data.trusted && el("p", { class: "alarm" }, data.no_better_than_chance),
      byId("serious") && el("p", { class: "alarm" }, "This risk may be wrong: see the warning at the top of the page."),
      outside.length && el("p", { class: "caution" }, `Outside the study’s range: ${Words.listed(outside)}. The model saw no such patient, so this risk may be wrong.`),
      unknown.length && el("p", { class: "caution" }, `Unknown, so ${data.questions[0].if_unknown ? "assumed by the equation" : "imputed by the model"}: ${Words.listed(unknown)}. Knowing ${unknown.length > 1 ? "them" : "it"} could change this risk.`),
    ].filter(Boolean);
  }

  const levels = data.levels.length === 1 ? [] : data.levels.map((level, output) => {
    const [share, bar] = [el("b"), el("i")];
    const row = chip({ name: "level", oninput: () => App.chooseOutput(output) }, [el("span", {}, level), share, el("span", { class: "share" }, bar)]);
    return { row, share, bar };
  });
  const chooser = levels.length && el(
    "div",
    { class: "levels", role: "radiogroup", "aria-labelledby": "levels-title" },
    el("p", { id: "levels-title", class: "quiet" }, `Every level of ${data.outcome}.`, el("span", { class: "on-screen" }, " Choose one to see more about it.")),
    levels.map(({ row }) => row),
  );
  const [summary, beside] = [el("div"), el("div")];
  // The worst grade has none beyond it, and is already among the levels.
  const cuts = data.cuts.slice(0, -1).map((name) => ({ name, share: el("b") }));
  const orWorse = cuts.length && el("div", { class: "cuts" }, cuts.map(({ name, share }) => el("p", {}, el("span", {}, name), share)));
  const [meaning, ...evidence] = byId("threshold-meaning").content.children;
  const details = el("details", {}, el("summary", {}, "More about the threshold"), evidence);
  const hasThreshold = data.threshold !== null;
  const element = card("risk", "Result", chooser, orWorse, summary, hasThreshold && [beside, meaning, details]);
  element.firstChild.after(el("button", { type: "button", id: "print", onclick: () => print() }, "Print"));

  function update(state) {
    const { risks, output } = state;
    const [risk, average, digits, name] = [risks, data.average, data.digits, data.names].map((each) => each?.[output]);
    levels.forEach(({ row, share, bar }, level) => {
      row.firstChild.checked = level === output;
      share.textContent = percent(risks[level], data.digits[level]);
      bar.style.width = `${100 * risks[level]}%`;
    });
    cuts.forEach(({ share }, cut) => {
      const sum = risks.slice(cut + 1).reduce((total, each) => total + each);
      share.textContent = percent(sum, Math.max(...data.digits.slice(cut + 1)));
    });
    const multiple = data.trusted && data.average && el("p", { id: "multiple" }, `${Words.times(risk, average)} the average of ${percent(average, digits)}`);
    summary.replaceChildren(
      el("div", { class: "headline" }, el("p", { id: "percent" }, percent(risk, digits)), el("div", {}, el("p", {}, el("b", {}, `${data.noun[0].toUpperCase()}${data.noun.slice(1)} of ${name}`)), multiple)),
      ...cautions(state),
      iconArray(risk, digits, name),
    );
    if (hasThreshold) beside.replaceChildren(...threshold(risk));
  }
  return { element, update };
});
