"use strict";
const PAGE = 25, OUTCOME = 5;
const $ = (selector) => document.querySelector(selector);
const packs = document.querySelectorAll(".packed"), dialog = $("dialog");

function unpack(number) {
  const bytes = Uint8Array.from(atob(packs[number].textContent), (letter) => letter.charCodeAt(0));
  return new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("deflate"))).json();
}

function make(tag, text, more = {}) {
  return Object.assign(document.createElement(tag), { textContent: text }, more);
}

function written(value) {
  if (typeof value !== "number") return value ?? "unknown";
  return value.toLocaleString("en", value >= 100 ? { maximumFractionDigits: 0 } : { maximumSignificantDigits: 3 });
}

unpack(0).then(({ columns, rows, detailed, each }) => {
  const places = new Map(detailed.map((id, place) => [id, place]));
  const texts = new Map(rows.map((row) => [row, row.slice(0, OUTCOME + 2).join(" ").toLowerCase()]));
  let matching = rows, first = 0, sorted = null;

  function draw() {
    const body = document.createElement("tbody");
    for (const row of matching.slice(first, first + PAGE)) {
      const line = body.insertRow();
      line.insertCell().append(places.has(row[0]) ? make("a", row[0], { href: `#trial=${row[0]}` }) : row[0]);
      line.append(...row.slice(1).map((value) => make("td", written(value))));
      line.cells[OUTCOME].className = row[OUTCOME];
    }
    $("#list tbody").replaceWith(body);
    const last = Math.min(first + PAGE, matching.length);
    $("#shown").textContent = last ? `${written(first + 1)} to ${written(last)} of ${written(matching.length)}` : "none";
    $("#previous").disabled = !first;
    $("#next").disabled = last === matching.length;
  }

  function select() {
    const words = $("#filter").value.toLowerCase().split(/\s+/), outcome = $("#outcome").value;
    matching = rows.filter((row) => (!outcome || row[OUTCOME] === outcome) && words.every((w) => texts.get(row).includes(w)));
    first = 0;
    draw();
  }

  function sort(column, cell) {
    const sign = cell.ariaSort === "ascending" ? -1 : 1;
    sorted?.removeAttribute("aria-sort");
    (sorted = cell).ariaSort = sign > 0 ? "ascending" : "descending";
    rows.sort(({ [column]: a }, { [column]: b }) => (a === null) - (b === null) || sign * ((a > b) - (a < b)));
    select();
  }

  async function follow() {
    const hash = location.hash, place = places.get(hash.replace("#trial=", ""));
    if (place === undefined) return dialog.close();
    const pages = await unpack(1 + Math.floor(place / each));
    if (hash !== location.hash) return;
    $("#evidence").innerHTML = pages[place % each]; // made, and escaped, as the rest of the page is
    for (const aspect of dialog.querySelectorAll("td:nth-child(2)")) {
      const result = ["completion", "preservation"].includes(aspect.textContent) && aspect.nextElementSibling;
      if (result) result.className = result.textContent === "passed" ? "success" : "failure";
    }
    dialog.showModal();
    dialog.scrollTop = 0;
  }

  const top = $("#list thead").insertRow();
  columns.forEach((name, column) => {
    const cell = top.appendChild(make("th", ""));
    cell.append(make("button", name, { onclick: () => sort(column, cell) }));
  });
  $("#outcome").append(...[...new Set(rows.map((row) => row[OUTCOME]))].sort().map((name) => make("option", name)));
  $("#filter").oninput = $("#outcome").onchange = select;
  $("#previous").onclick = () => draw((first -= PAGE));
  $("#next").onclick = () => draw((first += PAGE));
  $("#close").onclick = () => dialog.close();
  dialog.onclick = (event) => event.target === dialog && event.offsetX < 0 && dialog.close();
  dialog.onclose = () => !dialog.open && location.hash.startsWith("#trial=") && history.replaceState(null, "", "#trials");
  window.onhashchange = follow;
  draw();
  follow();
});
