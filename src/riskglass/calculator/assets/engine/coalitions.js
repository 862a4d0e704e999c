// The risk of every mixture of a patient and one background entry.
//
// The players are the variables on which the two differ. A coalition is a bit mask of the players
// that take the patient's value. Generators yield now and then, so that the page can breathe.
const Coalitions = (() => {
  function size(mask) {
    let count = 0;
    for (; mask; mask &= mask - 1) count++;
    return count;
  }

  /** The submask of `mask` that follows `sub` in rising order. */
  const following = (sub, mask) => (sub - mask) & mask;

  /** A column's value in a coalition. It has one for each subset of the players in its mask. */
  function valueIn({ mask, values }, coalition) {
    let place = 0;
    for (let rest = mask, bit = 1; rest; rest &= rest - 1, bit *= 2) {
      if (coalition & rest & -rest) place += bit;
    }
    return values[place];
  }

  /** A function from a column's number to its mask and values, worked out when first needed. */
  function mixedColumns(steps, patient, entry, players) {
    const known = Array.from(patient, (value, variable) => {
      const player = players.indexOf(variable);
      return player < 0 ? { mask: 0, values: [value] } : { mask: 1 << player, values: [entry[variable], value] };
    });
    const scratch = new Float64Array(patient.length + steps.length);
    const column = (place) => (known[place] ??= computed(steps[place - patient.length]));

    function computed(step) {
      // Imputation mixes variables only where there is something to impute.
      if (step.operation === "fill" && step.inputs.length) {
        const given = column(step.inputs[0]);
        if (!given.values.some(Number.isNaN)) return given;
      }
      const inputs = step.inputs.map(column);
      const mask = inputs.reduce((all, input) => all | input.mask, 0);
      const values = [];
      for (let sub = 0, left = 1 << size(mask); left--; sub = following(sub, mask)) {
        for (let i = 0; i < inputs.length; i++) scratch[step.inputs[i]] = valueIn(inputs[i], sub);
        values.push(Transforms.apply(step, scratch));
      }
      return values.every((value) => Object.is(value, values[0])) ? { mask: 0, values } : { mask, values };
    }
    return column;
  }

  /** A margin for every coalition, built from terms that each hold for some of them. */
  class Table {
    constructor(players, outputs) {
      this.outputs = outputs;
      this.everyone = (1 << players) - 1;
      this.cells = new Float64Array(outputs << players);
      this.moebius = new Float64Array(outputs << players);
    }

    /** Add a term to the coalitions with all of `inside` and none of `outside`, the cheaper way. */
    add(inside, outside, weight, values, start = 0) {
      const free = this.everyone & ~(inside | outside);
      const direct = size(free) <= size(outside);
      const target = direct ? this.cells : this.moebius;
      const span = direct ? free : outside;
      let sub = 0;
      do {
        const signed = !direct && size(sub) & 1 ? -weight : weight;
        const cell = (inside | sub) * this.outputs;
        for (let k = 0; k < this.outputs; k++) target[cell + k] += signed * values[start + k];
        sub = following(sub, span);
      } while (sub);
    }

    /** One subset-sum pass turns the Moebius coefficients into margins. */
    margins() {
      const { cells, moebius } = this;
      for (let half = this.outputs; half < cells.length; half *= 2) {
        for (let block = 0; block < cells.length; block += 2 * half) {
          for (let i = block; i < block + half; i++) moebius[i + half] += moebius[i];
        }
      }
      for (let i = 0; i < cells.length; i++) cells[i] += moebius[i];
      return cells;
    }
  }

  /** Walk each tree once, forking only where the coalition decides the way. */
  function* addTrees(table, trees, column, weight) {
    function walk(node, inside, outside) {
      while (node >= 0) {
        const read = column(trees.column[node]);
        const open = read.mask & ~(inside | outside);
        const player = open & -open;
        const next = Parts.branch(trees, node, valueIn(read, inside));
        if (!open || (open === player && next === Parts.branch(trees, node, valueIn(read, inside | player)))) {
          node = next;
        } else {
          walk(node, inside | player, outside);
          outside |= player;
        }
      }
      table.add(inside, outside, weight, trees.value, ~node * table.outputs);
    }
    for (const root of trees.roots) yield walk(root, 0, 0);
  }

  /** Run a part once for each subset of the players that its columns depend on. */
  function* addByRunning(table, places, column, weight, addPart) {
    const read = Array.from(places, column);
    const mask = read.reduce((all, each) => all | each.mask, 0);
    const columns = new Float64Array(Math.max(0, ...places) + 1);
    const margin = new Float64Array(table.outputs);
    for (let sub = 0, left = 1 << size(mask); left--; sub = following(sub, mask)) {
      for (let i = 0; i < read.length; i++) columns[places[i]] = valueIn(read[i], sub);
      addPart(columns, margin.fill(0));
      table.add(sub, mask ^ sub, weight, margin);
      if (left % 32 === 0) yield;
    }
  }

  function* addMember(table, { intercept, curves, trees, network }, column, weight) {
    table.add(0, 0, weight, intercept);
    for (const curve of curves) {
      const addCurve = (columns, margin) => Parts.addCurve(curve, columns[curve.column], margin);
      yield* addByRunning(table, [curve.column], column, weight, addCurve);
    }
    if (trees) yield* addTrees(table, trees, column, weight);
    if (network) {
      const addNetwork = (columns, margin) => Parts.addNetwork(network, columns, margin);
      yield* addByRunning(table, network.columns, column, weight, addNetwork);
    }
  }

  /** Returns the risks as (coalitions, outputs). Members that add log-odds share one table. */
  function* risks(model, patient, entry, players) {
    const column = mixedColumns(model.steps, patient, entry, players);
    const shared = new Table(players.length, model.outputs);
    for (const [place, member] of model.members.entries()) {
      const weight = model.weights[place];
      if (!member.vote && !member.cuts) {
        yield* addMember(shared, member, column, weight);
        if (member.offset) shared.add(0, 0, weight, member.offset);
      } else {
        const own = new Table(players.length, member.intercept.length);
        yield* addMember(own, member, column, 1);
        const margins = own.margins();
        for (let start = 0, cell = 0; start < margins.length; start += own.outputs) {
          for (let k = 0; k < model.outputs; k++) shared.cells[cell++] += weight * Model.linked(member, margins, k, start);
        }
      }
    }
    const cells = shared.margins();
    for (let i = 0; i < cells.length; i += model.outputs) Model.calibrate(model.calibrator, cells, i);
    return cells;
  }

  return { size, risks };
})();
