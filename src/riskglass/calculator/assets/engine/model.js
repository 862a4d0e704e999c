// Raw values in, calibrated risk out, as in model/member.py and model/riskmodel.py.
const Model = (() => {
  const [VOTE_FLOOR, RISK_FLOOR] = [1e-3, 1e-12];
  const [MOST_COMBINATIONS, LATTICE_GENERATOR] = [127, 12];
  const ARRAYS = { f8: Float64Array, i4: Int32Array, u1: Uint8Array };

  /** Read the JSON that packing.py writes, in which arrays are base64. */
  function unpack(json) {
    return JSON.parse(json, (_, value) => {
      if (!value?.base64_of) return value;
      const text = atob(value.bytes);
      const bytes = new Uint8Array(text.length);
      for (let i = 0; i < text.length; i++) bytes[i] = text.charCodeAt(i);
      return new ARRAYS[value.base64_of](bytes.buffer);
    });
  }

  const logExpit = (x) => Math.min(x, 0) - Math.log1p(Math.exp(-Math.abs(x)));

  /** The log probability of a grade, as in stats/proportional_odds.py. */
  function logProbability(cuts, margin, grade) {
    const [low, high] = [cuts[grade - 1] ?? -Infinity, cuts[grade] ?? Infinity];
    return logExpit(margin - low) + logExpit(high - margin) + Math.log(-Math.expm1(low - high));
  }

  /** One output's score, from a member's margins for one patient, which begin at `start`. */
  function linked(member, margins, output, start = 0) {
    let score = member.cuts ? logProbability(member.cuts, margins[start], output) : margins[start + output];
    if (member.vote) {
      const vote = Math.min(Math.max(score, VOTE_FLOOR), 1 - VOTE_FLOOR);
      score = Math.log(member.vote === "logit" ? vote / (1 - vote) : vote);
    }
    return member.offset ? score + member.offset[output] : score;
  }

  // `points` holds the risks before, then the risks after.
  function interpolate(points, x) {
    const count = points.length / 2;
    let next = 0;
    while (next < count && points[next] <= x) next++;
    if (next === 0) return points[count];
    if (next === count) return points[2 * count - 1];
    const [low, high] = [points[count + next - 1], points[count + next]];
    return low + ((high - low) / (points[next] - points[next - 1])) * (x - points[next - 1]);
  }

  /** Turn the scores of one patient, which begin at `start`, into risks in place. */
  function calibrate({ link, intercept, slope, isotonic }, scores, start = 0) {
    const end = start + intercept.length;
    let [top, sum] = [-Infinity, 0];
    for (let i = start; i < end; i++) {
      scores[i] = intercept[i - start] + slope * scores[i];
      top = Math.max(top, scores[i]);
    }
    if (link === "logit") {
      for (let i = start; i < end; i++) scores[i] = Parts.expit(scores[i]);
    } else if (link === "cloglog") {
      for (let i = start; i < end; i++) scores[i] = -Math.expm1(-Math.exp(scores[i]));
    } else {
      for (let i = start; i < end; i++) sum += scores[i] = Math.exp(scores[i] - top);
      for (let i = start; i < end; i++) scores[i] /= sum;
    }
    if (isotonic) for (let i = start; i < end; i++) scores[i] = interpolate(isotonic, scores[i]);
    return scores;
  }

  /** The patient at each combination of the unknown categories' levels, as in model/marginal.py. */
  function completions(model, patient) {
    const unknown = model.marginal.filter(({ place }) => Number.isNaN(patient[place]));
    const count = unknown.reduce((all, { shares }) => all * shares.filter(Boolean).length, 1);
    if (count > MOST_COMBINATIONS) return Array.from({ length: MOST_COMBINATIONS }, (_, point) => onLattice(patient, unknown, point));
    let found = [{ values: Array.from(patient), weight: 1 }];
    for (const { place, shares } of unknown) {
      const atLevels = ({ values, weight }) => Array.from(shares, (share, level) => ({ values: Object.assign([...values], { [place]: level }), weight: weight * share }));
      found = found.flatMap(atLevels).filter(({ weight }) => weight);
    }
    return found;
  }

  function onLattice(patient, unknown, point) {
    const values = Array.from(patient);
    for (const { place, shares } of unknown) {
      let reached = 0;
      values[place] = shares.findIndex((share) => (reached += share) >= (point + 0.5) / MOST_COMBINATIONS);
      point = (point * LATTICE_GENERATOR) % MOST_COMBINATIONS;
    }
    return { values, weight: 1 / MOST_COMBINATIONS };
  }

  /** The risk of each of the outcome's risk levels, for one patient's coded values. */
  function risk(model, patient) {
    const covered = model.eligible === null || Transforms.columns(patient, model.steps)[model.eligible] === 1;
    const mean = new Array(model.outputs).fill(covered ? 0 : NaN);
    for (const { values, weight } of completions(model, patient)) {
      riskAt(model, values).forEach((each, k) => (mean[k] += weight * each));
    }
    return mean;
  }

  function riskAt(model, values) {
    const columns = Transforms.columns(values, model.steps);
    const scores = new Array(model.outputs).fill(0);
    model.members.forEach((member, place) => {
      const margin = Float64Array.from(member.intercept);
      for (const curve of member.curves) Parts.addCurve(curve, columns[curve.column], margin);
      if (member.trees) Parts.addTrees(member.trees, columns, margin);
      if (member.network) Parts.addNetwork(member.network, columns, margin);
      for (let k = 0; k < model.outputs; k++) scores[k] += model.weights[place] * linked(member, margin, k);
    });
    return calibrate(model.calibrator, scores);
  }

  /** The risk by each of the curve's times, from that by the first horizon, as in model/incidence.py. */
  function overTime({ intercepts, slopes, anchor }, first) {
    const held = Math.min(Math.max(first, RISK_FLOOR), 1 - RISK_FLOOR);
    const risks = Array.from(intercepts, (intercept, i) => Parts.expit(intercept + slopes[i] * Math.log(held / (1 - held))));
    risks[anchor] = first;
    for (let i = anchor + 1; i < risks.length; i++) risks[i] = Math.max(risks[i], risks[i - 1]);
    for (let i = anchor - 1; i >= 0; i--) risks[i] = Math.min(risks[i], risks[i + 1]);
    return risks;
  }

  return { overTime, unpack, linked, calibrate, completions, risk, riskAt };
})();
