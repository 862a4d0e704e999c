// An equation's 95% interval for the risk, from the covariance of its coefficients.
App.addPanel((data) => {
  if (!data.interval) return null;
  const { el, card } = Dom;
  const { covariance, selected } = data.interval;
  const { calibrator, steps, members: [{ intercept, curves }] } = data.model;
  const Z = 1.959963984540054;
  const figure = el("b", { id: "interval-ends" });
  const meaning = "The study had a limited number of patients, so the risk of people with these answers is known only this closely.";
  const given = " The predictors were chosen from the same patients, so the interval may be somewhat too narrow.";
  const element = card("interval", "How sure is this risk?", el("p", {}, "95% confidence interval: ", figure), el("p", { class: "quiet" }, meaning + (selected ? given : "")));

  function ends(values) {
    const columns = Transforms.columns(values, steps);
    const x = [1, ...curves.map(({ column }) => columns[column])];
    const score = Float64Array.from(intercept);
    for (const curve of curves) Parts.addCurve(curve, columns[curve.column], score);
    let variance = 0;
    x.forEach((a, i) => x.forEach((b, j) => (variance += a * covariance[i * x.length + j] * b)));
    const reach = Z * Math.sqrt(Math.max(variance, 0));
    return [-reach, reach].map((shift) => Model.calibrate(calibrator, [score[0] + shift])[0]);
  }

  function update({ values }) {
    figure.textContent = ends(values).map((risk) => Words.percent(risk, data.digits[0])).join(" to ");
  }
  return { element, update };
});
