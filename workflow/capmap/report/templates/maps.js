const binAt = new Map(data.bins.topic.map((topic, bin) => [`${topic},${data.bins.format[bin]}`, bin]));
let panels = [];
let views = [];
let [chosenBenchmark, chosenBin] = [null, null];

const zScale = { limit: style.z_limit, ends: [`≤ −${style.z_limit}`, `≥ +${style.z_limit}`] };

function viewsOfScore() {
  const largestPart = benchmarks.flatMap((one) => one.part ?? []).reduce((most, x) => Math.max(most, Math.abs(x)), 0);
  return [
    { label: `${score.name}, as z`, values: (one) => one.z, ...zScale },
    benchmarks.some((one) => one.verdict === "signal") && {
      label: "only bins beyond their error",
      values: (one) => one.z.map((z, bin) => (z === null || one.supported[bin] ? z : 0)),
      ...zScale,
    },
    largestPart && {
      label: `${score.name} weighted by tokens`,
      values: (one) => one.part,
      limit: largestPart,
      ends: [percent(-largestPart), "+" + percent(largestPart)],
    },
    benchmarks.some((one) => one.difference) && { label: "z(right) − z(wrong)", values: (one) => one.difference, ...zScale },
  ].filter((view) => view);
}

// A panel is one benchmark's topics x formats; with one axis, it is topics x benchmarks.
const cellOf = (panel, x, y) => [panel.maps[oneAxis ? x : 0], binAt.get(`${y},${oneAxis ? 0 : x}`)];

function outline(panel) {
  if (chosenBin === null) return [];
  const [x, y] = [data.bins.format[chosenBin], data.bins.topic[chosenBin]];
  const x1 = x + (oneAxis ? panel.maps.length : 1) - 0.5;
  return [{ type: "rect", x0: x - 0.5, x1, y0: y - 0.5, y1: y + 0.5, line: { color: "#000", width: 2 } }];
}

function drawPanel(panel) {
  const view = views[byId("view").selectedIndex];
  const values = new Map(panel.maps.map((one) => [one, view.values(one)]));
  const grid = (read) => data.topics.names.map((_, y) => panel.columns.map((_, x) => read(...cellOf(panel, x, y), x, y)));
  const hover = (one, bin) => {
    if ((one.mean[bin] ?? null) === null) return "No documents";
    const facts = binFacts(one, bin).map(([label, value]) => inert(`${label}: ${value}`));
    return [`<b>${inert(shorten(binName(bin), 64))}</b>`, inert(shorten(one.title, 64)), ...facts].join("<br>");
  };
  const gap = Math.max(data.topics.names.length, panel.columns.length) > style.max_ticks ? 0 : 1;
  const heatmap = {
    type: "heatmap",
    x: [...panel.columns.keys()],
    y: [...data.topics.names.keys()],
    z: grid((one, bin) => values.get(one)?.[bin] ?? null),
    text: grid(hover),
    hoverinfo: "text",
    zmin: -view.limit,
    zmax: view.limit,
    colorscale: style.scale.map((colour, i) => [i / (style.scale.length - 1), colour]),
    showscale: false,
    xgap: gap,
    ygap: gap,
  };
  // Empty bins get a layer of their own, so that they are grey where zero is white.
  const grey = [0, 1].map((end) => [end, style.empty]);
  const empty = { ...heatmap, z: heatmap.z.map((row) => row.map((z) => (z === null ? 0 : null))), colorscale: grey, hoverinfo: "skip" };
  const longest = Math.max(...panel.columns.map((name) => name.length));
  const tickangle = 7 * longest < (panel.chart.clientWidth - 150) / panel.columns.length ? 0 : -90;
  const tickfont = { size: panel.columns.length > 12 ? 10 : 12 };
  const far = gap ? heatmap.z.flatMap((row, y) => row.flatMap((z, x) => (Math.abs(z) >= style.z_written ? [{ x, y, z }] : []))) : [];
  const written = {
    x: far.map(({ x }) => x),
    y: far.map(({ y }) => y),
    text: far.map(({ z }) => Math.abs(z).toFixed(0)),
    mode: "text",
    textfont: { size: 9, color: "#fff" },
    hoverinfo: "skip",
  };
  return plot(panel.chart, [empty, heatmap, written], {
    xaxis: labelled(panel.columns, { showgrid: false, tickangle, tickfont, range: [-0.5, panel.columns.length - 0.5] }),
    yaxis: labelled(data.topics.short, { showgrid: false, tickfont, range: [data.topics.names.length - 0.5, -0.5] }),
    shapes: outline(panel),
  });
}

function choose(one, bin) {
  [chosenBenchmark, chosenBin] = [one.name, bin];
  showDetail(one, bin);
  for (const panel of panels) if (panel.drawn) Plotly.relayout(panel.chart, { shapes: outline(panel) });
}

function inspect(one, bin) {
  choose(one, bin);
  byId("detail").classList.add("open");
}

// Twenty maps would hold up the first screen, so each is drawn as it comes near.
const approaching = new IntersectionObserver(
  async (entries) => {
    for (const { target } of entries.filter((entry) => entry.isIntersecting)) {
      approaching.unobserve(target);
      const panel = panels.find((one) => one.chart === target);
      if (!panel) continue; // the reader has turned to another score
      await drawPanel(panel);
      panel.drawn = true;
      target.on("plotly_click", ({ points: [point] }) => {
        const [one, bin] = cellOf(panel, point.x, point.y);
        if (bin !== undefined) inspect(one, bin);
      });
    }
  },
  { rootMargin: "2000px" },
);

function addPanel(maps, title, ...notes) {
  const chart = figure(byId("maps"), title, ...notes, noiseNote(...maps));
  const rows = Math.min(data.topics.names.length, style.max_ticks);
  const columns = oneAxis ? maps.map((one) => one.title) : data.formats.short;
  chart.style.height = `${110 + rows * (rows > 12 ? 15 : 32)}px`;
  chart.style.maxWidth = `${Math.max(420, 160 + 60 * columns.length)}px`;
  chart.parentNode.classList.toggle("wide", columns.length > 30);
  panels.push({ chart, maps, columns });
  approaching.observe(chart);
}

function showLegend() {
  const [low, high] = views[byId("view").selectedIndex].ends;
  const [scale, empty] = ["scale", "empty"].map((className) => element("i", { className }));
  scale.style.background = `linear-gradient(to right, ${style.scale})`;
  empty.style.background = style.empty;
  byId("legend").replaceChildren(low, scale, high, empty, "empty");
}

function setUpMaps() {
  [panels, views] = [[], viewsOfScore()];
  byId("view").append(...views.map((view) => element("option", {}, view.label)));
  byId("view").onchange = () => {
    showLegend();
    panels.filter((panel) => panel.drawn).forEach(drawPanel);
  };
  showLegend();
  const roles = new Map();
  for (const [kind, pair] of Object.entries(data.design ?? {})) {
    roles.set(pair.social, `social ${kind}`).set(pair.stem, `STEM ${kind}`);
  }
  if (oneAxis) addPanel(benchmarks, "Topics by benchmark");
  for (const [i, one] of oneAxis ? [] : benchmarks.entries()) {
    if (one.probe && !benchmarks[i - 1].probe) byId("maps").append(element("h3", {}, "Held-out probes"));
    addPanel([one], one.title, roles.has(one.name) && element("small", {}, roles.get(one.name)));
  }
  const first = benchmarks.find((one) => one.dominant !== null && !isNoise(one));
  if (chosenBin !== null) choose(benchmarks.find(({ name }) => name === chosenBenchmark), chosenBin);
  else if (first) choose(first, first.dominant);
  else byId("detail").append(element("p", {}, "Click a bin to see its profile."));

  for (const row of document.querySelectorAll("tr[data-bin][data-title]:not([data-title=''])")) {
    row.onclick = () => {
      inspect(benchmarks.find((one) => one.title === row.dataset.title) ?? benchmarks[0], Number(row.dataset.bin));
      byId("map").scrollIntoView();
    };
  }
}
