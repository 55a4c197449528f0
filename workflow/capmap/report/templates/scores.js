// Each score has the same sections. The page holds those of one score, and keeps the others as templates.
const sectionsOf = new Map(data.scores.map(({ name }) => [name, byId(`of-${name}`)?.content ?? byId("scored").cloneNode(true)]));

function setUpScore() {
  if (byId("map")) setUpMaps();
  if (byId("contrasts")) drawContrasts();
  if (byId("marginals")) setUpMarginals();
  const links = [...document.querySelectorAll("[data-label]")].map(({ id, dataset }) => element("a", { href: `#${id}` }, dataset.label));
  document.querySelector("nav > div").replaceChildren(document.querySelector(".brand"), ...links);
}

function showScore(name) {
  if (name === score.name) return;
  score = data.scores.find((one) => one.name === name);
  benchmarks = score.benchmarks;
  document.querySelector(`input[name=score][value=${name}]`).checked = true;
  approaching.disconnect();
  emptied("scored").append(...sectionsOf.get(name).cloneNode(true).childNodes);
  setUpScore();
}

for (const input of document.querySelectorAll("input[name=score]")) input.onchange = () => showScore(input.value);
// A finding leads to the section of its own score.
for (const link of document.querySelectorAll("a[data-score]:not([data-score=''])")) link.onclick = () => showScore(link.dataset.score);
setUpScore();
