// A bin's numbers for one benchmark, as [label, value].
function binFacts(one, bin) {
  const [z, low, share] = [one.z[bin], one.low[bin], data.bins.share[bin]];
  const facts = [
    ["z", z !== null && signed(z)],
    ["95% interval", low !== null && interval(low, one.high[bin])],
    ["Beyond its error", ["signal", "noise"].includes(one.verdict) && (one.supported[bin] ? "yes" : "no")],
    ["Mean score", one.mean[bin] !== null && raw(one.mean[bin])],
    ["Documents", one.documents[bin] !== null && whole(one.documents[bin])],
    ["Share of tokens", share !== null && percent(share)],
    [`Share of ${score.name}`, one.part?.[bin] != null && percent(one.part[bin])],
    ["z(right) − z(wrong)", one.difference?.[bin] != null && signed(one.difference[bin])],
  ];
  return facts.filter(([, value]) => value);
}

const factList = (facts) =>
  element("dl", {}, ...facts.flatMap(([label, value]) => [element("dt", {}, label), element("dd", {}, value)]));

function profileRow(one, bin, reach, chosen) {
  const z = one.z[bin];
  const width = (50 * Math.abs(z)) / reach;
  const fill = element("i");
  Object.assign(fill.style, { width: `${width}%`, left: `${z < 0 ? 50 - width : 50}%`, background: z < 0 ? LOW : HIGH });
  const parts = [element("span", {}, one.title), element("span", { className: "bar" }, fill), element("b", {}, signed(z))];
  return element("button", { className: "profile", ariaPressed: chosen, onclick: () => choose(one, bin) }, ...parts);
}

function documentsOf(one, bin) {
  if (!score.documents) return [];
  const rows = score.documents[one.name][bin] ?? [];
  const supportive = ["supportive", rows.filter(([, value]) => value > 0)];
  const sides = score.signed ? [supportive, ["opposed", rows.filter(([, value]) => value < 0).reverse()]] : [supportive];
  return sides.flatMap(([side, found]) => [
    element("h4", {}, score.signed ? `Most ${side} documents` : `Documents of highest ${score.name}`),
    ...found.map(([text, value]) =>
      element("blockquote", { className: side }, element("small", {}, `score ${raw(value)}`), data.texts[text]),
    ),
    !found.length && element("p", {}, "None in the sample."),
  ]);
}

function showDetail(one, bin) {
  const panel = byId("detail");
  const reach = Math.max(style.z_limit, ...benchmarks.map((other) => Math.abs(other.z[bin])));
  const lexical = Object.entries(data.lexical).filter(([, values]) => values[bin] !== null);
  const others = data.scores
    .filter((other) => other !== score)
    .map((other) => [other.name, other.benchmarks.find(({ name }) => name === one.name)])
    .map(([name, map]) => [capitalised(name), signed(map.z[bin]) + (isNoise(map) ? ", may be noise" : "")]);
  const parts = [
    element("button", { className: "close", ariaLabel: "Close", onclick: () => panel.classList.remove("open") }, "×"),
    element("h3", {}, binName(bin)),
    element("h4", {}, "z across benchmarks"),
    ...benchmarks.map((other) => profileRow(other, bin, reach, other === one)),
    element("h4", {}, `For ${one.title}`),
    factList(binFacts(one, bin)),
    others.length && element("h4", {}, "z by the other scores"),
    others.length && factList(others),
    ...documentsOf(one, bin),
    lexical.length && element("h4", {}, "Lexical profile"),
    lexical.length && factList(lexical.map(([name, values]) => [name, minus(values[bin].toFixed(1))])),
    lexical.length && element("p", {}, "Rates are per 1,000 words. Dialogue, social and affect are z across bins."),
  ];
  panel.replaceChildren(...parts.filter((part) => part));
}
