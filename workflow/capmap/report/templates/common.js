const data = JSON.parse(document.getElementById("data").textContent);
const { style } = data;
// The score on show, and its maps.
let [score] = data.scores;
let { benchmarks } = score;
const byId = (id) => document.getElementById(id);
const oneAxis = data.formats.names.length === 1;
const [LOW, HIGH] = [style.scale[1], style.scale.at(-1)];

// Strings become text nodes, so nothing that a user wrote is ever parsed as HTML.
function element(tag, properties, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  node.append(...children.filter((child) => child));
  return node;
}

// Plotly reads tags in labels, and %{...} in hover text.
const inert = (text) => text.replace(/[&<>%$]/g, (mark) => `&#${mark.charCodeAt(0)};`);
const shorten = (text, length) => (text.length > length ? text.slice(0, length - 1) + "…" : text);
const capitalised = (text) => text[0].toUpperCase() + text.slice(1);
const minus = (text) => text.replace(/^-/, "−");
const signed = (x, digits = 2) => (x === null ? "–" : (x > 0 ? "+" : "") + minus(x.toFixed(digits)));
const raw = (x) => (x >= 0 ? "+" : "") + minus(Math.abs(x) < 0.01 && x ? x.toExponential(2) : x.toPrecision(3));
const percent = (x) => minus(String(Number((100 * x).toPrecision(3)))) + "%";
const whole = (x) => x.toLocaleString("en");
const interval = (low, high) => `${signed(low)} to ${signed(high)}`;
const titleOf = (name) => benchmarks.find((one) => one.name === name).title;
const isNoise = (one) => ["noise", "unknown"].includes(one.verdict);

function binName(bin) {
  const topic = data.topics.names[data.bins.topic[bin]];
  return oneAxis ? topic : `${topic} × ${data.formats.names[data.bins.format[bin]]}`;
}

// An axis with a position for each name. Positions are numbers, so labels that look alike or like dates stay apart.
function labelled(names, extra) {
  const step = Math.ceil(names.length / style.max_ticks);
  const tickvals = [...names.keys()].filter((i) => i % step === 0);
  const ticktext = tickvals.map((i) => inert(shorten(names[i], 26)));
  return { tickvals, ticktext, automargin: true, fixedrange: true, zeroline: false, ticks: "", ticklabelstandoff: 4, ...extra };
}

function plot(node, traces, layout) {
  const base = {
    margin: { l: 8, r: 12, t: 6, b: 8 },
    font: { family: getComputedStyle(document.body).fontFamily, size: 12, color: style.ink },
    hoverlabel: { bgcolor: "#fff", bordercolor: style.muted, font: { color: style.ink }, align: "left" },
    hovermode: "closest",
    showlegend: false,
    dragmode: false,
  };
  return Plotly.react(node, traces, { ...base, ...layout }, { displayModeBar: false, responsive: true });
}

function figure(parent, title, ...notes) {
  const chart = element("div", { className: "chart" });
  parent.append(element("figure", {}, element("figcaption", {}, title, ...notes), chart));
  return chart;
}

const noiseNote = (...maps) => maps.some(isNoise) && element("small", { className: "warning" }, "may be noise");
