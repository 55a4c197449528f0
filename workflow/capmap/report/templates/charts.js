// Rows of {name, z, low, high, hover}, top to bottom, with rings of {x, y}.
function dotChart(chart, rows, rings, xTitle, range) {
  const y = [...rows.keys()];
  const bounded = y.filter((i) => rows[i].low != null);
  const lines = {
    x: bounded.flatMap((i) => [rows[i].low, rows[i].high, null]),
    y: bounded.flatMap((i) => [i, i, null]),
    mode: "lines",
    line: { color: style.muted, width: 1.5 },
    hoverinfo: "skip",
  };
  const hollow = {
    x: rings.map((ring) => ring.x),
    y: rings.map((ring) => ring.y),
    mode: "markers",
    cliponaxis: false,
    marker: { symbol: "circle-open", size: 7, color: style.muted },
    hoverinfo: "skip",
  };
  const dots = {
    x: rows.map((row) => row.z),
    y,
    mode: "markers",
    cliponaxis: false,
    marker: { size: 10, color: rows.map((row) => (row.z > 0 ? HIGH : row.z < 0 ? LOW : style.muted)) },
    text: rows.map((row) => [`<b>${inert(shorten(row.name, 64))}</b>`, ...row.hover.map(inert)].join("<br>")),
    hoverinfo: "text",
  };
  chart.style.height = `${70 + 20 * Math.min(rows.length, style.max_ticks)}px`;
  const title = { text: inert(xTitle), font: { size: 12 }, standoff: 8 };
  plot(chart, [lines, hollow, dots], {
    xaxis: { title, range, automargin: true, fixedrange: true, rangemode: "tozero", zerolinecolor: style.muted, gridcolor: "#eceef2" },
    yaxis: labelled(rows.map((row) => row.short), { range: [rows.length - 0.4, -0.6], gridcolor: "#f2f3f6" }),
  });
}

function labelChart(chart, rows, axis, xTitle, range) {
  const hover = (row) => [
    `Mean z: ${signed(row.z)}`,
    ...(row.low === null ? [] : [`95% interval: ${interval(row.low, row.high)}`]),
    `Without the extreme bin: ${signed(row.z_without)}`,
  ];
  const dots = rows.map((row) => ({ ...row, short: axis.short[row.id], hover: hover(row) }));
  dotChart(chart, dots, rows.map((row, y) => ({ x: row.z_without, y })), xTitle, range);
}

// Charts side by side share a scale.
function sharedRange(rows) {
  const values = rows.flatMap((row) => [row.z, row.low, row.high, row.z_without]);
  const reach = 1.08 * values.reduce((most, x) => Math.max(most, Math.abs(x)), 1e-3);
  return [-reach, reach];
}

function drawContrasts() {
  const range = sharedRange(Object.values(score.contrasts).flatMap((contrast) => contrast.topics));
  for (const [kind, { social, stem, topics }] of Object.entries(score.contrasts)) {
    if (!topics.length) continue;
    const note = noiseNote(...benchmarks.filter((one) => [social, stem].includes(one.name)));
    const pair = element("small", {}, `${titleOf(social)} − ${titleOf(stem)}`);
    const chart = figure(byId("contrast-charts"), capitalised(kind), pair, note);
    labelChart(chart, topics, data.topics, "← STEM · mean z · social →", range);
  }
}

function emptied(id) {
  byId(id).querySelectorAll(".chart").forEach((chart) => Plotly.purge(chart));
  byId(id).replaceChildren();
  return byId(id);
}

function drawMarginals() {
  const one = benchmarks[byId("marginal-benchmark").selectedIndex];
  const parent = emptied("marginal-charts");
  const range = sharedRange([...one.topics, ...one.formats]);
  for (const [key, title] of [["topics", "Topics"], ["formats", "Formats"]]) {
    if (one[key].length) labelChart(figure(parent, title, noiseNote(one)), one[key], data[key], "Mean z", range);
  }
}

function drawPairs() {
  const key = byId("measure").value;
  const [unit, write] = key === "d" ? ["points", signed] : ["nats", raw];
  const parent = emptied("pair-charts");
  const measured = data.pairs.filter((pair) => pair[key] !== null);
  for (const [name, pairs] of Map.groupBy(measured, (pair) => pair.benchmark)) {
    const rows = [...Map.groupBy(pairs, (pair) => pair.topic_id)].map(([id, seeds]) => {
      const z = seeds.reduce((sum, pair) => sum + pair[key], 0) / seeds.length;
      const hover = [`Mean d: ${write(z)} ${unit}`, ...seeds.map((pair) => `Seed ${pair.seed}: ${write(pair[key])}`)];
      return { name: data.topics.names[id], short: data.topics.short[id], z, seeds, hover };
    });
    rows.sort((a, b) => b.z - a.z);
    const rings = rows.flatMap((row, y) => row.seeds.map((pair) => ({ x: pair[key], y })));
    const range = rings.every((ring) => ring.x === 0) ? [-1, 1] : undefined; // or zeros would sit on the labels
    dotChart(figure(parent, data.targets[name]), rows, rings, `d, ${unit}`, range);
  }
}

function drawSkew() {
  let total = 0;
  const summed = data.shares.map((share) => (total += share));
  const chart = figure(byId("skew-chart"), "Share of tokens in the largest bins");
  chart.style.height = "320px";
  const text = summed.map((share, i) => inert(`The largest ${whole(i + 1)}: ${percent(share)}`));
  const line = { x: summed.map((_, i) => i + 1), y: summed, text, hoverinfo: "text", line: { color: HIGH }, fill: "tozeroy", fillcolor: "#e3edf6" };
  plot(chart, [line], {
    hovermode: "x",
    xaxis: { title: { text: "Bins, largest first", font: { size: 12 } }, automargin: true, fixedrange: true },
    yaxis: { tickformat: ".0%", range: [0, 1.02], automargin: true, fixedrange: true },
  });
}

function setUpMarginals() {
  byId("marginal-benchmark").append(...benchmarks.map((one) => element("option", {}, one.title)));
  byId("marginal-benchmark").onchange = drawMarginals;
  drawMarginals();
}

if (byId("pair-charts")) {
  byId("measure").onchange = drawPairs;
  drawPairs();
}
if (byId("skew")) drawSkew();
