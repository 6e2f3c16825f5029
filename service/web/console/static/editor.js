// The editor without reloads: each button sends the form in the background, and the answer replaces the page.
"use strict";

(() => {
  const editor = () => document.getElementById("editor");
  const withValue = (value) => [...editor().elements].find((each) => each.name === "do" && each.value === value);
  const spoken = Object.assign(document.createElement("p"), { className: "visually-hidden", role: "status" });
  document.body.append(spoken);

  // The edits are kept in the page's history entry, so that Back and a reload find them again.
  const remember = () => editor() && history.replaceState({ ...history.state, editor: [...new FormData(editor())] }, "");

  function send(fields, action) {
    const form = editor();
    if (form.ariaBusy) return; // a double click is one step
    form.ariaBusy = "true";
    const request = new XMLHttpRequest();
    request.onloadend = () => {
      if (request.responseURL && new URL(request.responseURL).pathname !== location.pathname) {
        return location.assign(request.responseURL); // it is being saved, or the visitor must sign in again
      }
      form.ariaBusy = null;
      if (request.response?.getElementById("editor")) swap(request.response, action);
      else complain(request.response?.querySelector("main p")?.textContent);
    };
    request.open("POST", form.action);
    request.responseType = "document";
    request.setRequestHeader("Accept", "text/html");
    request.send(new URLSearchParams([...fields, ["do", action]]));
  }

  // The page stays as it is, so no edit is lost.
  function complain(why) {
    document.querySelector("[data-mistakes]")?.remove();
    const notice = Object.assign(document.createElement("p"), { className: "notice alarm", role: "alert", tabIndex: -1 });
    notice.dataset.mistakes = "";
    notice.textContent = `${why ?? "The server is not answering."} Your edits are still here, so you can try again.`;
    editor().before(notice);
    notice.focus();
  }

  function swap(page, action) {
    const focused = document.activeElement;
    const isOpening = action.startsWith("open");
    const place = () => ((!isOpening && document.querySelector(".band-table")) || editor()).getBoundingClientRect().top;
    const top = place(); // the table holds still, though a notice comes or goes above it
    const listTop = document.querySelector(".feature-list")?.scrollTop;
    history.replaceState({ ...history.state, tree: null }, ""); // the folds of one tree do not suit the next
    show(page);
    window.scrollBy(0, place() - top);
    document.querySelector(".feature-list")?.scrollTo(0, listTop);
    const subject = document.getElementById("subject");
    const same = document.getElementById(focused.id) ?? withValue(focused.value);
    const isNewNode = isOpening && !editor().elements.feature;
    const wrong = editor().querySelector("[aria-invalid]") ?? document.querySelector("[data-mistakes]");
    (wrong ?? (same && !same.disabled && !isNewNode ? same : subject)).focus();
    if (document.activeElement.matches("input")) document.activeElement.select();
    if (isOpening) subject.scrollIntoView({ block: "nearest" });
    const figures = [...editor().querySelectorAll(".preview-bar :is(.stats, .badge)")].map((each) => each.innerText);
    spoken.textContent = [subject.textContent, ...figures].join(". ");
    remember();
  }

  document.addEventListener("submit", (event) => {
    if (event.target !== editor()) return;
    event.preventDefault();
    const isNodeTyped = document.activeElement.name === "go_to" && event.submitter?.value === "preview";
    send(new FormData(editor()), isNodeTyped ? "open" : (event.submitter?.value ?? "preview"));
  });
  document.addEventListener("click", (event) => {
    const node = event.target.closest(".tree-view a")?.getAttribute("href").match(/node=(\d+)$/)?.[1];
    if (!node || event.ctrlKey || event.metaKey) return;
    event.preventDefault();
    send(new FormData(editor()), `open:${node}`);
  });
  document.addEventListener("input", remember);
  window.addEventListener("hashchange", remember); // a link within the page makes an entry of its own
  window.addEventListener("pageshow", () => (editor().ariaBusy = null));

  const kept = performance.getEntriesByType("navigation")[0]?.type === "navigate" ? null : history.state?.editor;
  if (kept) send(kept, "preview");
})();
