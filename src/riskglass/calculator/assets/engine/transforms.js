// Columns computed from the raw variables, as in core/transforms.py. Missing is NaN.
const Transforms = (() => {
  const missing = Number.isNaN;
  const ifKnown = (f) => (a, b) => (missing(a) || missing(b) ? NaN : Number(f(a, b)));

  // The series near the middle, and Laplace's continued fraction in the tails.
  function normalCdf(z) {
    const density = Math.exp((-z * z) / 2) / Math.sqrt(2 * Math.PI);
    if (Math.abs(z) < 2.5) {
      let sum = 0;
      for (let n = 1, term = z; n < 80; n += 2, term *= (z * z) / n) sum += term;
      return 0.5 + density * sum;
    }
    let fraction = Math.abs(z);
    for (let n = 120; n > 0; n--) fraction = Math.abs(z) + n / fraction;
    return z < 0 ? density / fraction : 1 - density / fraction;
  }

  const OPERATIONS = {
    multiply: (a, b) => a * b,
    divide: (a, b) => a / b,
    power: ifKnown(Math.pow),
    log: (a) => Math.log(a),
    exp: (a) => Math.exp(a),
    abs: (a) => Math.abs(a),
    normal_cdf: normalCdf,
    maximum: (a, b) => Math.max(a, b),
    minimum: (a, b) => Math.min(a, b),
    less: ifKnown((a, b) => a < b),
    equal: ifKnown((a, b) => a === b),
    where: (test, a, b) => (missing(test) ? NaN : test !== 0 ? a : b),
    missing: (a) => Number(missing(a)),
    fill: (a, b) => (missing(a) ? b : a),
  };

  function operand({ inputs, constants }, columns, place) {
    return place < inputs.length ? columns[inputs[place]] : constants[place - inputs.length];
  }

  /** The value of one step, given the columns before it. */
  function apply(step, columns) {
    let result;
    if (step.operation === "linear") {
      const { inputs, constants } = step;
      result = constants[0];
      for (let i = 0; i < inputs.length; i++) result += constants[i + 1] * columns[inputs[i]];
    } else {
      const operate = OPERATIONS[step.operation];
      result = operate(operand(step, columns, 0), operand(step, columns, 1), operand(step, columns, 2));
    }
    return Number.isFinite(result) ? result : NaN;
  }

  /** Every column for one patient: the raw values, then one for each step. */
  function columns(values, steps) {
    const all = new Float64Array(values.length + steps.length);
    all.set(values);
    for (let i = 0; i < steps.length; i++) all[values.length + i] = apply(steps[i], all);
    return all;
  }

  return { apply, columns };
})();
