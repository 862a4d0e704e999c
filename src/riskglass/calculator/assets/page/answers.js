// What a typed number means. An answer has a `status`, a `value` in the model's unit, the `unit`
// that it was given in, and perhaps a `message`. Its status is one of:
//   empty, wrong     there is no risk until it is put right
//   unknown          the user says so, and the model imputes it
//   outside, given   it is used; "outside" lies beyond the training range
const Answers = (() => {
  const coded = (unit, typed) => unit.offset + unit.factor * typed;
  const inUnit = (unit, value) => (value - unit.offset) / unit.factor;

  // The allowance covers the rounding of a conversion.
  function within(range, value, margin = 1e-12) {
    const allowed = range && margin * (range[1] - range[0]);
    return !range || (value >= range[0] - allowed && value <= range[1] + allowed);
  }

  /** A range in words. In another unit it is rounded inward, so that its ends can be typed. */
  function span(question, range, unit) {
    const ends = range.map((end, side) => {
      const value = inUnit(unit, end);
      if (unit === question.units[0] || !value) return value;
      const step = 10 ** (Math.floor(Math.log10(Math.abs(value))) - 2);
      return step * (side ? Math.floor(value / step + 1e-10) : Math.ceil(value / step - 1e-10));
    });
    return `${ends.map(Words.figures).join(" to ")} ${unit.name}`.trim();
  }

  /** Every number that a text can mean: two for "1,234" or "1.234", and none if it is no number. */
  function readings(text) {
    if (/^[+-]?[1-9]\d{0,2}[.,]\d{3}$/.test(text)) return [".", ""].map((mark) => Number(text.replace(/[.,]/, mark)));
    if (/^[+-]?(\d+[.,]?\d*|[.,]\d+)$/.test(text)) return [Number(text.replace(",", "."))];
    if (/^[+-]?[1-9]\d{0,2}(,\d{3})+(\.\d*)?$/.test(text)) return [Number(text.replaceAll(",", ""))];
    if (/^[+-]?[1-9]\d{0,2}([. ]\d{3})+(,\d*)?$/.test(text)) return [Number(text.replace(/[. ]/g, "").replace(",", "."))];
    return [];
  }

  function otherUnit(question, typed, unit) {
    const likely = question.units.filter((other) => other !== unit && within(question.observed, coded(other, typed)));
    return question.observed && likely.length ? ` Is it in ${likely.map(({ name }) => (name === "in" ? "inches" : name)).join(" or ")}?` : "";
  }

  function checked(question, typed, unit, farOutside) {
    const value = coded(unit, typed);
    const wrong = (message) => ({ status: "wrong", value: NaN, unit, message });
    if (unit === question.units[0] && question.missing_codes.includes(typed)) {
      return wrong(`In this study ${Words.figures(typed)} means “not known”. Mark it Unknown.`);
    }
    if (!within(question.plausible, value)) {
      return wrong(`Not possible: it must be from ${span(question, question.plausible, unit)}.${otherUnit(question, typed, unit)}`);
    }
    if (within(question.observed, value)) return { status: "given", value, unit };
    const outside = within(question.observed, value, farOutside) ? "Outside" : "Far outside";
    const message = `${outside} the study’s range of ${span(question, question.observed, unit)}, so the risk may be wrong.`;
    return { status: "outside", value, unit, message: message + otherUnit(question, typed, unit) };
  }

  function read(question, text, unit, farOutside) {
    const plain = text.normalize("NFKC").trim().replace("−", "-");
    if (!plain) return { status: "empty", value: NaN, unit };
    // NFKC would turn 10² into 102.
    const all = /\p{No}/u.test(text) ? [] : readings(plain).filter((typed) => Math.abs(typed) < 1e21);
    const near = all.filter((typed) => within(question.observed, coded(unit, typed), farOutside));
    // A point is a decimal point, unless the study's range allows only thousands.
    const decimal = plain.includes(".") && all.length === 2 && near[0] !== all[1];
    if (all.length === 1 || decimal) return checked(question, all[0], unit, farOutside);
    if (near.length === 1) return { message: `Read as ${near[0]}.`, ...checked(question, near[0], unit, farOutside) };
    const message = all.length ? `Is that ${all[0]} or ${all[1]}? Type it without the comma.` : "Type one number, without its unit.";
    return { status: "wrong", value: NaN, unit, message };
  }

  /** The pairs of answers that cannot be one patient's, as in clinical/changes.py. */
  function contradictions({ questions, orderings }, answers) {
    const at = (place) => questions.findIndex((question) => question.place === place);
    const pairs = orderings.map(({ lower, upper, factor }) => ({ lower: at(lower), upper: at(upper), factor }));
    return pairs.filter(({ lower, upper, factor }) => answers[lower]?.value >= factor * answers[upper]?.value);
  }

  /** The answers, with any that contradicts another marked wrong. */
  function together(data, answers) {
    const marked = [...answers];
    for (const { lower, upper } of contradictions(data, answers)) {
      const message = `Not possible: it must be lower than ${data.questions[upper].title}.`;
      marked[lower] = { ...answers[lower], status: "wrong", value: NaN, message };
    }
    return marked;
  }

  return { coded, inUnit, span, read, contradictions, together };
})();
