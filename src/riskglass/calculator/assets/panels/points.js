// A points score: each answer's points, and their total.
App.addPanel((data) => {
  if (!data.points) return null;
  const { el, card } = Dom;
  const [{ curves }] = data.model.members;
  const lines = el("dl");
  const element = card("points", "Points", lines);
  const line = (name, points, id = false) => el("div", {}, el("dt", {}, name), el("dd", { id }, el("b", {}, `${points}`)));

  function update({ values }) {
    const columns = Transforms.columns(values, data.model.steps);
    // Each curve reads the number of an item's answer, which is -1 for the last: not known.
    const chosen = data.points.map(({ answers }, i) => answers.at(columns[curves[i].column]));
    const total = chosen.reduce((sum, [, points]) => sum + points, 0);
    lines.replaceChildren(...chosen.map(([answer, points], i) => line(`${data.points[i].title}: ${answer}`, points)), line(el("b", {}, "Total points"), total, "total-points"));
  }
  return { element, update };
});
