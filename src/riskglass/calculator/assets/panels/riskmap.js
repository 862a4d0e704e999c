// The patient on the risk map, as in explain/riskmap.py. Visits live only while the page is open.
App.addPanel((data) => {
  const map = data.risk_map;
  if (!map || !data.trusted) return null;
  const { el, svg, card, byId } = Dom;
  const [LEFT, TOP, SIDE] = [74, 6, 290];
  const FILLS = { safety: "#a9d3ee", warning: "#fbebc8", grey: "#b4bac2", risk: "#ec9560" };
  const INK = "#17232e";
  const x = (wc) => LEFT + SIDE * wc;
  const y = (bp) => TOP + SIDE * (1 - bp);
  const points = (pairs) => pairs.map(([wc, bp]) => `${x(wc)},${y(bp)}`).join(" ");
  const times = ({ multiple }) => (multiple < 0.05 ? "<0.1×" : `${multiple.toFixed(1)}×`);
  const text = (at, words, more = {}) =>
    svg("text", { x: at[0], y: at[1], "font-size": 11, "text-anchor": "middle", "dominant-baseline": "central", fill: "currentColor", ...more }, words);

  function regionAt([wc, bp]) {
    const value = { wc, bp, bpwc_add: bp + wc, bpwc_mul: bp * wc, bpwc_dif: bp - wc };
    const holds = ([name, [above, atMost]]) => value[name] > above && value[name] <= atMost;
    return Number.isNaN(wc + bp) ? undefined : map.regions.find(({ limits }) => Object.entries(limits).every(holds));
  }

  const shapes = (region, style) => region.outlines.map((outline) => svg("polygon", { points: points(outline), ...style }));
  const plane = map.regions.flatMap((region) => shapes(region, { fill: FILLS[region.zone], stroke: "#fff", "stroke-width": 0.8 }));
  const labels = map.regions.filter(({ room }) => room > 0.03).map((region) => text([x(region.label[0]), y(region.label[1])], times(region), { fill: INK, "font-size": 10 }));
  const floor = TOP + SIDE;
  const axes = [
    ...map.ticks.flatMap(({ at, waists, pressures }) => [
      svg("path", { d: `M${x(at)} ${floor}v4M${LEFT} ${y(at)}h-4`, stroke: "currentColor" }),
      ...waists.map((waist, line) => text([x(at), floor + 13 + 14 * line], String(waist))),
      text([LEFT - 6, y(at)], pressures.join("/"), { "text-anchor": "end" }),
    ]),
    ...["Men", "Women"].map((who, line) => text([LEFT - 6, floor + 13 + 14 * line], who, { "text-anchor": "end" })),
    text([x(0.5), floor + 43], "Waist (cm)"),
    text([0, 0], "Blood pressure (mmHg): whichever lies higher", { transform: `translate(7 ${y(0.5)}) rotate(-90)` }),
  ];

  const marks = svg("g");
  const picture = svg("svg", { viewBox: `0 0 ${LEFT + SIDE + 8} ${floor + 52}`, role: "img", "aria-label": "Risk map of waist and blood pressure", style: { display: "block", margin: "0 auto" } }, plane, labels, axes, marks);
  const swatch = (fill) => svg("svg", { width: 12, height: 12, "aria-hidden": "true" }, svg("rect", { width: 12, height: 12, rx: 2, fill }));
  const used = Object.keys(FILLS).filter((zone) => map.regions.some((region) => region.zone === zone));
  const legend = el("p", { class: "quiet" }, used.map((zone) => el("span", { style: { marginRight: "0.9rem", display: "inline-block" } }, swatch(FILLS[zone]), ` ${zone} zone`)));
  const sentence = el("p", { id: "risk-map-sentence" });
  const history = el("ol", { id: "risk-map-visits", class: "quiet" });
  const keep = el("button", { type: "button", onclick: () => show(visits.push(here)) }, "Keep as a visit");
  const forget = el("button", { type: "button", onclick: forgetVisits }, "Forget the visits");
  const hint = el("p", { class: "quiet on-screen" }, "To see a path, enter each visit in turn, the earliest first, and keep it.");
  const element = card("risk-map", "On the risk map", sentence, picture, legend, hint, el("div", { class: "chips" }, keep, forget), history);
  const visits = [];
  let here = [NaN, NaN];

  const dot = ([wc, bp], r, fill) => svg("circle", { cx: x(wc), cy: y(bp), r, fill, stroke: fill === INK ? "#fff" : INK, "stroke-width": 1.5 });
  const described = (region) => `${Words.percent(region.risk, data.digits[0])}, ${times(region)} the study's prevalence, in the ${region.zone} zone`;

  function show() {
    const region = regionAt(here);
    const isNew = region && String(visits.at(-1)) !== String(here);
    element.dataset.region = region?.number ?? "";
    element.dataset.risk = region?.risk ?? "";
    sentence.textContent = region ? `Region ${region.number}: ${described(region)}.` : "A measurement is unknown, so this patient has no place on the map.";
    marks.replaceChildren(
      ...(region ? shapes(region, { fill: "none", stroke: INK, "stroke-width": 1.2 }) : []),
      svg("polyline", { points: points(isNew ? [...visits, here] : visits), fill: "none", stroke: INK, "stroke-width": 1.8 }),
      ...visits.flatMap((visit, i) => [dot(visit, 8, "#fff"), text([x(visit[0]), y(visit[1])], String(i + 1), { fill: INK })]),
      ...(isNew ? [dot(here, 6, INK)] : []),
    );
    history.replaceChildren(...visits.map((visit) => el("li", {}, described(regionAt(visit)))));
    keep.hidden = !isNew;
    forget.hidden = !visits.length;
  }

  function forgetVisits() {
    visits.length = 0;
    show();
  }

  // The next patient must not inherit this one's visits.
  byId("clear").addEventListener("click", forgetVisits);
  addEventListener("pagehide", forgetVisits);

  function update({ values }) {
    const columns = Transforms.columns(values, data.model.steps);
    here = [map.wc, map.bp].map((step) => Transforms.apply(step, columns));
    show();
  }
  return { element, update };
});
