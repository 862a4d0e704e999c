// Interventional Shapley values of the calibrated risk, against the model's background.
const Shapley = (() => {
  // Sampled entries share about this many orderings, and get at least eight each.
  const ORDERINGS = 1024;
  // With more combinations of unknown levels than this, fewer variables are compared exactly.
  const AFFORDABLE_COMPLETIONS = 16;

  const differ = (a, b) => a !== b && !(Number.isNaN(a) && Number.isNaN(b));

  /** Both solvers return `values` as (players, outputs); the sampler adds their `variances`. */
  function* enumerated(model, patient, entry, players) {
    const [count, outputs] = [players.length, model.outputs];
    const risks = yield* Coalitions.risks(model, patient, entry, players);
    const shares = [1 / count];
    for (let size = 1; size < count; size++) shares.push((shares[size - 1] * size) / (count - size));
    const values = new Float64Array(count * outputs);
    for (let without = 0; without < (1 << count) - 1; without++) {
      const share = shares[Coalitions.size(without)];
      for (let player = 0; player < count; player++) {
        const joined = without | (1 << player);
        if (joined === without) continue;
        for (let k = 0; k < outputs; k++) {
          values[player * outputs + k] += share * (risks[joined * outputs + k] - risks[without * outputs + k]);
        }
      }
    }
    return { values };
  }

  /** Park and Miller's generator, so that the same answers always get the same explanation. */
  function seeded() {
    let state = 20_260_101;
    return () => (state = (state * 48_271) % 2_147_483_647) / 2_147_483_647;
  }

  function shuffled(count, random) {
    const order = [];
    for (let i = 0; i < count; i++) order.splice(Math.floor(random() * (i + 1)), 0, i);
    return order;
  }

  /** Each random ordering is paired with its reverse, which makes two-way interactions exact. */
  function* sampled(model, patient, entry, players, pairs, random) {
    const cells = players.length * model.outputs;
    const [sums, squares] = [new Float64Array(cells), new Float64Array(cells)];
    const start = Model.riskAt(model, entry);
    for (let pair = 0; pair < pairs; pair++) {
      const order = shuffled(players.length, random);
      const gains = new Float64Array(cells);
      for (const path of [order, [...order].reverse()]) {
        const mixture = Array.from(entry);
        let before = start;
        for (const player of path) {
          mixture[players[player]] = patient[players[player]];
          const after = Model.riskAt(model, mixture);
          for (let k = 0; k < model.outputs; k++) gains[player * model.outputs + k] += (after[k] - before[k]) / 2;
          before = after;
          yield;
        }
      }
      gains.forEach((gain, i) => {
        sums[i] += gain;
        squares[i] += gain * gain;
      });
    }
    const spread = (square, i) => Math.max(square - sums[i] ** 2 / pairs, 0) / (pairs - 1) / pairs;
    return { values: sums.map((sum) => sum / pairs), variances: squares.map(spread) };
  }

  /** Returns `contributions` and their standard `errors`, each [output][variable], and `exact`. */
  function* explain(model, patient) {
    const { values, weights } = model.background;
    const zeros = () => Array.from({ length: model.outputs }, () => new Array(patient.length).fill(0));
    const [contributions, variances, random] = [zeros(), zeros(), seeded()];
    const completions = Model.completions(model, patient);
    const exactUpTo = model.exact_up_to - Math.max(Math.log2(completions.length / AFFORDABLE_COMPLETIONS), 0);
    const comparisons = completions.flatMap((own) => Array.from(weights, (weight, place) => [own.values, place, own.weight * weight]));
    let exact = true;
    for (const [completed, place, weight] of comparisons) {
      const entry = values.subarray(place * patient.length, (place + 1) * patient.length);
      const players = model.used.filter((variable) => differ(completed[variable], entry[variable]));
      const pairs = Math.max(4, Math.round((ORDERINGS * weight) / 2));
      const found = yield* (players.length <= exactUpTo
        ? enumerated(model, completed, entry, players)
        : sampled(model, completed, entry, players, pairs, random));
      exact &&= !found.variances;
      found.values.forEach((value, i) => {
        const [output, variable] = [i % model.outputs, players[Math.floor(i / model.outputs)]];
        contributions[output][variable] += weight * value;
        variances[output][variable] += weight ** 2 * (found.variances?.[i] ?? 0);
      });
      yield;
    }
    return { contributions, errors: variances.map((each) => each.map(Math.sqrt)), exact };
  }

  return { explain };
})();
