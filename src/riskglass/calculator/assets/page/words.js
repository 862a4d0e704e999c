// Numbers and sentences, word for word as in core/wording.py, explain/words.py and explain/whatif.py.
const Words = (() => {
  /** Fixed decimals. As in Python, an exact half goes to the even digit. */
  function number(value, digits) {
    const [, kept, rest] = Math.abs(value).toFixed(100).match(`^(\\d+\\.\\d{${digits}})(\\d*)$`) ?? [];
    const half = /^50*$/.test(rest) && /[02468]\.?$/.test(kept);
    const [whole, decimals] = (half ? kept : Math.abs(value).toFixed(digits)).split(".");
    const text = whole.replace(/\B(?=(\d{3})+$)/g, ",") + (decimals ? `.${decimals}` : "");
    return value < 0 && /[1-9]/.test(text) ? `−${text}` : text;
  }

  function percent(share, digits) {
    const shown = number(100 * share, digits);
    if (Number(shown) === 0 && share > 0) return `<${number(10 ** -digits, digits)}%`;
    if (Number(shown) === 100 && share < 1) return `>${number(100 - 10 ** -digits, digits)}%`;
    return `${shown}%`;
  }

  /** Four significant figures at most, and every whole digit. */
  function figures(value) {
    const decimals = value ? Math.max(3 - Math.floor(Math.log10(Math.abs(value))), 0) : 0;
    const text = number(value, Math.min(decimals, 99));
    return text.includes(".") ? text.replace(/\.?0*$/, "") : text;
  }

  /** An answer as it is read out, in the unit that it was given in. */
  function stated(question, { value, unit }) {
    if (Number.isNaN(value)) return "not recorded";
    if (question.levels.length) return question.levels[value];
    return `${figures(unit.offset || unit.factor !== 1 ? (value - unit.offset) / unit.factor : value)} ${unit.name}`.trim();
  }

  /** Semicolons part the items if any has a comma. */
  function listed(items) {
    if (items.length < 2) return items.join("");
    const mark = items.some((item) => item.includes(",")) ? ";" : "";
    return `${items.slice(0, -1).join(mark ? "; " : ", ")}${mark} and ${items.at(-1)}`;
  }

  function times(risk, average) {
    const ratio = risk / Math.max(average, 1e-12);
    if (ratio < 0.1) return "under a tenth of";
    return number(ratio, 1) === "1.0" ? "close to" : `${number(ratio, 1)} times`;
  }

  function points(contribution, digits) {
    const size = number(100 * Math.abs(contribution), digits);
    return `${size} percentage ${size === "1" ? "point" : "points"} ${contribution > 0 ? "higher" : "lower"}`;
  }

  /** Each question with its answer, contribution and standard error, the largest first. */
  function ranked(data, { answers, output, explanation }) {
    const parts = data.questions.map((question, i) => ({
      question,
      answer: answers[i],
      part: explanation.contributions[output][question.place],
      error: explanation.errors[output][question.place],
    }));
    return parts.sort((a, b) => Math.abs(b.part) - Math.abs(a.part));
  }

  function patientSentences(data, state) {
    const [risk, average, digits] = [state.risks, data.average, data.digits].map((each) => each[state.output]);
    const opening = `The ${data.noun} of ${data.names[state.output]} is ${percent(risk, digits)}`;
    if (!data.trusted) return [`${opening}.`, data.no_better_than_chance];
    const visible = (part) => 100 * Math.abs(part) > 0.5 * 10 ** -digits;
    const all = ranked(data, state);
    const named = all.filter(({ part, error }) => visible(part) && Math.abs(part) >= 2 * error).slice(0, data.most_named);
    const rest = all.filter((each) => !named.includes(each)).reduce((sum, { part }) => sum + part, 0);
    const subject = (title) => (/^\p{Lowercase}/u.test(title) ? `This patient’s ${title}` : title);
    const sentences = named.map(
      ({ question, answer, part }) => `${subject(answer.unit.title)} (${stated(question, answer)}) is associated with a ${data.noun} ${points(part, digits)}.`,
    );
    if (named.length && visible(rest)) sentences.push(`Everything else together is associated with a ${data.noun} ${points(rest, digits)}.`);
    return [`${opening}, ${times(risk, average)} the average of ${percent(average, digits)}.`, ...sentences];
  }

  /** Enough decimals that a risk under the threshold also reads as under it. */
  function digitsBeside(risk, threshold) {
    return [1, 2, 3, 4, 5].find((digits) => percent(risk, digits) !== percent(threshold, digits)) ?? 1;
  }

  const side = (risk, threshold) => (risk < threshold ? "under" : "at or above");

  function thresholdSentence({ threshold }, risk) {
    const digits = digitsBeside(risk, threshold);
    return `The risk of ${percent(risk, digits)} is ${side(risk, threshold)} the threshold of ${percent(threshold, digits)}.`;
  }

  /** `changes` hold a question, and its answers `before` and `after`. Every level is named. */
  function whatIfSentence({ noun, names, levels, threshold, timed }, changes, risks, newRisks) {
    const digits = threshold === null ? 1 : digitsBeside(newRisks[0], threshold);
    const parts = changes.map(
      ({ question, before, after }) => `${after.unit.title} (${stated(question, after)} instead of ${stated(question, before)})`,
    );
    const beside = threshold === null ? "" : `, ${side(newRisks[0], threshold)} the threshold of ${percent(threshold, digits)}`;
    const effects = levels.map((level, k) => `${percent(newRisks[k], digits)} in place of ${percent(risks[k], digits)}${levels.length > 1 ? ` for “${level}”` : ""}`);
    return (
      `In the model, a change in ${listed(parts)} is associated with a ${timed ? `${noun} (${names[0]})` : noun} of ${listed(effects)}${beside}. ` +
      "That is an association, not a forecast of what making the change would do."
    );
  }

  return { number, percent, figures, stated, listed, times, ranked, patientSentences, thresholdSentence, whatIfSentence };
})();
