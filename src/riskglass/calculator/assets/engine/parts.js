// Curves, trees and networks, as in model/parts.py and model/tabnet.py. Matrices are row-major.
// Each `add` function adds its part's value for one patient to `margin`.
const Parts = (() => {
  const expit = (x) => 1 / (1 + Math.exp(-x));

  function addCurve({ breaks, origins, coefficients }, x, margin) {
    let piece = 0;
    for (let end = breaks.length; piece < end; ) {
      const middle = (piece + end) >> 1;
      if (x <= breaks[middle]) end = middle;
      else piece = middle + 1;
    }
    const outputs = margin.length;
    const terms = coefficients.length / origins.length / outputs;
    for (let output = 0; output < outputs; output++) {
      let height = 0;
      for (let power = terms - 1; power >= 0; power--) {
        height = height * (x - origins[piece]) + coefficients[(piece * terms + power) * outputs + output];
      }
      margin[output] += height;
    }
  }

  /** Where a value leads from a split. Splits count up from 0, and leaves down from -1. */
  function branch(trees, split, x) {
    const left = x <= trees.threshold[split] || (x !== x && trees.missing_left[split]);
    return left ? trees.left[split] : trees.right[split];
  }

  function addTrees(trees, columns, margin) {
    const { roots, column, value } = trees;
    for (let tree = 0; tree < roots.length; tree++) {
      let node = roots[tree];
      while (node >= 0) node = branch(trees, node, columns[column[node]]);
      for (let k = 0; k < margin.length; k++) margin[k] += value[~node * margin.length + k];
    }
  }

  function dense({ weight, bias }, x) {
    const width = bias.length;
    const y = new Array(width);
    for (let j = 0; j < width; j++) {
      let sum = bias[j];
      for (let i = 0; i < x.length; i++) sum += x[i] * weight[i * width + j];
      y[j] = sum;
    }
    return y;
  }

  function pick(columns, places) {
    const x = new Array(places.length);
    for (let i = 0; i < x.length; i++) x[i] = columns[places[i]];
    return x;
  }

  function perceptron(network, columns) {
    let signal = pick(columns, network.columns);
    network.weights.forEach((weight, layer) => {
      if (layer) signal = signal.map((x) => Math.max(x, 0));
      signal = dense({ weight, bias: network.biases[layer] }, signal);
    });
    return signal;
  }

  function gated(layers, x) {
    layers.forEach((layer, place) => {
      const both = dense(layer, x);
      const width = both.length / 2;
      const passed = both.slice(0, width).map((value, i) => value * expit(both[width + i]));
      x = place ? passed.map((value, i) => (x[i] + value) * Math.SQRT1_2) : passed;
    });
    return x;
  }

  function sparsemax(scores) {
    const falling = [...scores].sort((a, b) => b - a);
    let sum = 0;
    const cut = Math.max(...falling.map((score, i) => ((sum += score - falling[0]) - 1) / (i + 1)));
    return scores.map((score) => Math.max(score - falling[0] - cut, 0));
  }

  function tabnet(net, columns) {
    const x = pick(columns, net.columns).map((value, i) => value * net.scale[i] + net.shift[i]);
    const cut = net.final.weight.length / net.final.bias.length;
    let signal = gated(net.splitter, x);
    let unused = x.map(() => 1);
    let decision = new Array(cut).fill(0);
    for (const step of net.steps) {
      const mask = sparsemax(dense(step.attention, signal.slice(cut)).map((a, i) => a * unused[i]));
      unused = unused.map((share, i) => share * (net.relaxation - mask[i]));
      signal = gated(step.transformer, x.map((value, i) => value * mask[i]));
      decision = decision.map((sum, i) => sum + Math.max(signal[i], 0));
    }
    return dense(net.final, decision);
  }

  function addNetwork(network, columns, margin) {
    const last = (network.splitter ? tabnet : perceptron)(network, columns);
    for (let k = 0; k < margin.length; k++) margin[k] += last[k];
  }

  return { expit, addCurve, branch, addTrees, addNetwork };
})();
