const PAGE = 100;
const SIDES = ["source", "output", "reference"];
const player = document.querySelector("audio");
const collator = new Intl.Collator(undefined, { numeric: true });
const folded = (text) => text.normalize("NFKC").toLowerCase();
let playing;

function add(parent, tag, text, properties) {
  const child = parent.appendChild(document.createElement(tag));
  return Object.assign(child, { textContent: text ?? "" }, properties);
}

function play(button) {
  const wasPlaying = button.classList.contains("playing");
  playing?.classList.remove("playing");
  player.pause();
  if (wasPlaying) return;
  (playing = button).classList.add("playing");
  player.src = button.dataset.audio;
  player.play().catch(() => {}); // the error event shows it
}
player.onended = () => playing.classList.remove("playing");
player.onerror = () => Object.assign(playing, { className: "missing", title: "The recording has moved, or the browser can't play it" });

function drawRow(body, row, languages) {
  const line = add(body, "tr");
  add(line, "td", row.id);
  add(line, "td", row.seconds.toFixed(1), { className: "number" });
  row.texts.forEach((runs, side) => {
    const cell = add(line, "td", "", { lang: languages[side] });
    if (row.audio[side]) {
      add(cell, "button", "▶", { ariaLabel: `Play the ${SIDES[side]}` }).dataset.audio = row.audio[side];
    }
    for (const [words, differs] of runs) {
      add(cell, differs ? "mark" : "span", words);
      cell.append(" ");
    }
    if (side === 1 && row.note) add(cell, "small", row.note);
  });
  add(line, "td", row.errors, { className: "number" });
}

// Only a page of rows is ever in the document, which keeps thousands of them quick.
function setUp(section) {
  const rows = JSON.parse(section.querySelector("script").textContent);
  const [search, count] = section.querySelectorAll(".controls :is(input, span)");
  const [previous, next] = section.querySelectorAll("[data-turn]");
  const body = section.querySelector(".utterances tbody");
  let first = 0;
  for (const row of rows) {
    Object.assign(row, row.texts.map((runs) => runs.map(([words]) => words).join(" ")));
    row.all = folded([row.id, row[0], row[1], row[2], row.note].join("\n"));
  }

  function draw() {
    const wanted = folded(search.value.trim());
    const found = rows.filter((row) => row.all.includes(wanted));
    const shown = found.slice(first, first + PAGE);
    body.replaceChildren();
    for (const row of shown) drawRow(body, row, section.dataset.languages.split(" "));
    count.textContent = found.length ? `${first + 1} to ${first + shown.length} of ${found.length}` : "No row matches";
    previous.disabled = !first;
    next.disabled = first + PAGE >= found.length;
  }

  function sort(button) {
    const heading = button.parentElement, key = button.dataset.sort;
    const sign = heading.ariaSort === "ascending" || (!heading.ariaSort && key === "errors") ? -1 : 1;
    for (const other of heading.parentElement.children) other.ariaSort = null;
    heading.ariaSort = sign > 0 ? "ascending" : "descending";
    rows.sort((a, b) => sign * (typeof a[key] === "string" ? collator.compare(a[key], b[key]) : a[key] - b[key]));
    first = 0;
  }

  search.oninput = () => {
    first = 0;
    draw();
  };
  section.onclick = ({ target }) => {
    if (target.dataset.audio) play(target);
    if (target.dataset.sort) sort(target);
    if (target.dataset.turn) first += PAGE * target.dataset.turn;
    if (target.dataset.sort || target.dataset.turn) draw();
  };
  draw();
}

function show(tab) {
  for (const other of tab.parentElement.children) {
    other.ariaCurrent = other === tab;
    document.getElementById(other.dataset.show).hidden = other !== tab;
  }
  const section = document.getElementById(tab.dataset.show);
  if (section.dataset.languages && !section.onclick) setUp(section);
}

for (const tab of document.querySelectorAll("[data-show]")) tab.onclick = () => show(tab);
show(document.querySelector("[data-show]"));
