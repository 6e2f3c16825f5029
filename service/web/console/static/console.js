// What the pages gain from script. Each of them also works without it.
"use strict";

const SECOND_CLICK_MS = 2000;
const UNKEPT = ["hidden", "password", "file", "submit"];

function start() {
  document.querySelectorAll("form[method=post]:not([data-upload])").forEach(sendOnce);
  document.querySelectorAll("form[data-upload]").forEach(uploadWithProgress);
  document.querySelectorAll("[data-progress]").forEach(followJob);
  document.querySelectorAll("select[data-follows]").forEach(followChoice);
  document.querySelectorAll("[data-names-column]").forEach(offerInRules);
  for (const button of document.querySelectorAll("[data-print]")) {
    button.hidden = false;
    button.addEventListener("click", () => window.print());
  }
  document.querySelector("[data-mistakes]")?.focus();
  document.dispatchEvent(new Event("shown"));
}

function sendOnce(form) {
  let sent = -Infinity;
  form.addEventListener("submit", (event) => {
    if (event.timeStamp - sent < SECOND_CLICK_MS) event.preventDefault();
    else sent = event.timeStamp;
  });
  window.addEventListener("pageshow", () => (sent = -Infinity));
}

// No page may be cached, so what Back needs is kept in the page's history entry. Writing to an entry also turns a
// POST into a plain visit, which the browser can repeat without asking.
function keepForBack() {
  const forms = () => [...document.querySelectorAll("main form[method=post]")];
  const controls = (form) => [...form.elements].filter((each) => each.name && !UNKEPT.includes(each.type) && !("unkept" in each.dataset));
  const folds = () => [...document.querySelectorAll("details")];
  const whatIf = () => document.querySelector("[data-what-if]");
  const asked = () => (whatIf()?.dataset.whatIf === "sent" ? [...new FormData(whatIf())] : null);
  const kept = performance.getEntriesByType("navigation")[0]?.type === "navigate" ? null : history.state;
  const sent = asked() ?? kept?.sent;

  const keep = () => {
    const fields = forms().map((form) => controls(form).map((each) => (each.type === "checkbox" ? each.checked : each.value)));
    const state = { ...history.state, sent, fields, open: folds().map((fold) => fold.open), top: window.scrollY };
    history.replaceState(state, "", document.querySelector("main").dataset.address || null);
  };

  const refill = (form, values) => {
    if (values?.length !== controls(form).length) return;
    controls(form).forEach((control, at) => {
      control[control.type === "checkbox" ? "checked" : "value"] = values[at];
      control.dispatchEvent(new Event("change")); // a list that follows this one needs its options first
    });
  };

  if (kept?.sent && whatIf()) {
    // A what-if records nothing, so it is safe to ask again.
    const request = new XMLHttpRequest();
    request.onload = () => request.response?.querySelector("main") && (show(request.response), window.scrollTo(0, kept.top));
    request.open("POST", whatIf().action);
    request.responseType = "document";
    request.send(new URLSearchParams(kept.sent));
  } else if (kept?.fields) {
    // Values that stand beside an answer stay those that gave it.
    forms().forEach((form, at) => form.dataset.whatIf || refill(form, kept.fields[at]));
    folds().forEach((fold, at) => (fold.open = kept.open[at] ?? fold.open));
  }
  forms().forEach((form) => (form.autocomplete = "off")); // or the browser would refill some fields in its own way
  if (!kept) keep();
  for (const type of ["input", "click"]) document.addEventListener(type, keep);
}

function uploadWithProgress(form) {
  const status = form.querySelector("[role=status]");
  const bar = form.querySelector("progress");
  const button = form.querySelector("button");
  form.addEventListener("submit", (event) => {
    event.preventDefault();
    const request = new XMLHttpRequest(); // fetch reports no progress of an upload
    const fail = (words) => {
      status.textContent = words;
      bar.hidden = true;
      button.disabled = false;
    };
    request.upload.onprogress = ({ loaded, total }) => {
      bar.value = loaded / total;
      status.textContent = `Uploading: ${Math.floor((100 * loaded) / total)}%`;
    };
    request.upload.onload = () => {
      bar.removeAttribute("value");
      status.textContent = "Reading the file…";
    };
    request.onerror = () => fail("The upload was cut short. Check the connection and the file's size, and try again.");
    request.onload = () => {
      if (request.response?.querySelector("main")) showUploaded(request, form.elements.file.files);
      else fail(`The server refused the upload (${request.status}).`);
    };
    request.open("POST", form.getAttribute("action"));
    request.responseType = "document";
    request.send(new FormData(form));
    bar.hidden = false;
    button.disabled = true;
  });
}

function show(page) {
  document.querySelector("main").replaceWith(page.querySelector("main"));
  document.title = page.title;
  document.querySelector("main").focus({ preventScroll: true });
  start();
}

// The answer replaces the page in place, so that the chosen file is still at hand for correcting a guess.
function showUploaded(request, files) {
  if (request.responseURL !== location.href) {
    const sheets = (page) => page.querySelectorAll("link[rel=stylesheet]").length;
    if (sheets(request.response) > sheets(document)) return location.assign(request.responseURL); // it draws a tree
    history.pushState(null, "", request.responseURL);
    window.onpopstate = () => location.hash || location.reload();
  }
  window.scrollTo(0, 0);
  show(request.response);
  const input = document.querySelector("input[type=file]");
  if (input) input.files = files;
}

async function followJob(card) {
  const status = card.querySelector("[role=status]");
  for (let pause = 200; ; pause = Math.min(pause * 1.3, 1500)) {
    await new Promise((resume) => setTimeout(resume, pause));
    const response = await fetch(card.dataset.progress).catch(() => null);
    if (response?.redirected) return location.reload(); // signed out meanwhile
    if (!response?.ok) {
      status.textContent = "The server is not answering. Trying again…";
      continue;
    }
    const job = await response.json();
    if (job.next) return location.replace(job.next);
    card.querySelector("progress").value = job.progress;
    status.textContent = `${Math.floor(100 * job.progress)}%, ${job.stage}`;
  }
}

// A list with a group of options for each choice in another list shows only the chosen one's.
function followChoice(select) {
  const leader = select.form.elements[select.dataset.follows];
  const groups = [...select.querySelectorAll("optgroup")];
  const update = () => {
    const typed = select.value;
    const group = groups.find((each) => each.dataset.choice === leader.value);
    select.replaceChildren(select.options[0], ...(group ? [group] : []));
    select.value = [...select.options].some((option) => option.value === typed) ? typed : "";
  };
  leader.addEventListener("change", () => {
    select.value = ""; // a label of one target says nothing about another's
    update();
  });
  update();
}

// The menus of a policy's rules offer an input or a formula as soon as it has a name.
function offerInRules(field) {
  const options = new Map();
  const update = () => {
    const name = field.value.trim();
    for (const menu of field.form.querySelectorAll("[data-lists-columns]")) {
      const own = options.get(menu) ?? options.set(menu, new Option()).get(menu);
      const isOffered = [...menu.options].some((option) => option !== own && option.value === name);
      own.value = own.text = name;
      if (isOffered) own.remove();
      else if (!own.parentNode) menu.add(own);
    }
  };
  for (const type of ["input", "change"]) field.addEventListener(type, update);
}

start();
if (document.querySelector("main[data-address]")) keepForBack(); // a notice has no form, and no such page frame
