// A time to an event: the risk by each horizon, and its curve over time beside the average.
App.addPanel((data) => {
  if (!data.over_time) return null;
  const { el, svg, card } = Dom;
  const { curve, unit, horizons, competing } = data.over_time;
  const average = data.trusted && data.over_time.average;
  const [WIDTH, HEIGHT, LEFT, RIGHT, TOP, BOTTOM] = [340, 220, 48, 326, 10, 176];
  const last = curve.times.at(-1);
  const [figures, picture] = [el("dl", { class: "horizons" }), el("div", { "aria-hidden": "true" })];
  const caption = [
    `The chance of having had the event by each time, with these answers${average ? " (solid) and on average in the study (dashed)" : ""}.`,
    competing.length && `It allows for ${Words.listed(competing.map((level) => `“${level}”`))} coming first.`,
  ];
  const element = card("over-time", "Risk over time", figures, el("figure", {}, picture, el("figcaption", {}, caption.filter(Boolean).join(" "))));

  /** A round step that cuts 0 to `end` into five parts or fewer. */
  function stepFor(end) {
    const power = 10 ** Math.floor(Math.log10(end / 5));
    return power * [1, 2, 5, 10].find((times) => 5 * times * power >= end * (1 - 1e-9));
  }
  const ticks = (end, step) => Array.from({ length: Math.floor(end / step + 1e-9) + 1 }, (_, i) => Number((i * step).toPrecision(6)));

  function chart(risks) {
    const highest = Math.max(risks.at(-1), average ? average.at(-1) : 0, 0.005);
    const step = stepFor(highest);
    const top = step * Math.ceil(highest / step - 1e-9);
    const [x, y] = [(time) => LEFT + ((RIGHT - LEFT) * time) / last, (risk) => BOTTOM - ((BOTTOM - TOP) * risk) / top];
    const line = (values, style) => svg("polyline", { class: style, points: [[x(0), y(0)], ...values.map((risk, i) => [x(curve.times[i]), y(risk)])].join(" ") });
    const text = (across, down, anchor, words) => svg("text", { x: across, y: down, "text-anchor": anchor }, words);
    return svg(
      "svg",
      { viewBox: `0 0 ${WIDTH} ${HEIGHT}` },
      ticks(top, step).flatMap((risk) => [svg("line", { x1: LEFT, x2: RIGHT, y1: y(risk), y2: y(risk) }), text(LEFT - 6, y(risk) + 4, "end", `${Number((100 * risk).toPrecision(6))}%`)]),
      ticks(last, stepFor(last)).map((time) => text(x(time), BOTTOM + 18, "middle", `${time}`)),
      text((LEFT + RIGHT) / 2, HEIGHT - 5, "middle", unit ? `Time (${unit})` : "Time"),
      average && line(average, "average"),
      line(risks, false),
      horizons.map(({ place }) => svg("circle", { class: "affected", cx: x(curve.times[place]), cy: y(risks[place]), r: 4.5 })),
    );
  }

  function update(state) {
    const risks = Model.overTime(curve, state.risks[0]);
    // An early horizon may need a decimal. The first is shown exactly as in the result above.
    const shown = (place) => Words.percent(risks[place], place !== curve.anchor && risks[place] < 0.01 ? 1 : data.digits[0]);
    figures.replaceChildren(...horizons.map(({ place, name }) => el("div", {}, el("dt", { class: "quiet" }, `By ${name}`), el("dd", {}, el("b", {}, shown(place))))));
    picture.replaceChildren(chart(risks));
  }
  return { element, update };
});
