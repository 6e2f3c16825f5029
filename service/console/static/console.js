// What the pages gain from script. Each of them also works without it.
"use strict";

function start() {
  document.querySelectorAll("form[data-upload]").forEach(uploadWithProgress);
  document.querySelectorAll("[data-progress]").forEach(followJob);
  document.querySelectorAll("select[data-follows]").forEach(followChoice);
  for (const button of document.querySelectorAll("[data-print]")) {
    button.hidden = false;
    button.addEventListener("click", () => window.print());
  }
  document.querySelector("[data-mistakes]")?.focus();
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
      if (request.response?.querySelector("main")) show(request, form.elements.file.files);
      else fail(`The server refused the upload (${request.status}).`);
    };
    request.open("POST", form.getAttribute("action"));
    request.responseType = "document";
    request.send(new FormData(form));
    bar.hidden = false;
    button.disabled = true;
  });
}

// The answer replaces the page in place, so that the chosen file is still at hand for correcting a guess.
function show(request, files) {
  document.querySelector("main").replaceWith(request.response.querySelector("main"));
  document.title = request.response.title;
  if (request.responseURL !== location.href) {
    history.pushState(null, "", request.responseURL);
    window.onpopstate = () => location.hash || location.reload();
  }
  const input = document.querySelector("input[type=file]");
  if (input) input.files = files;
  window.scrollTo(0, 0);
  document.querySelector("main").focus({ preventScroll: true });
  start();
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

start();
