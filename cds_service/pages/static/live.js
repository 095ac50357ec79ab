// Sends the form as it changes, and puts the server's answer in place. It computes nothing.
"use strict";

const form = document.getElementById("inputs");
let pending;

async function update() {
  pending?.abort();
  const { signal } = (pending = new AbortController());
  document.body.classList.add("waiting");
  let answer = null;
  try {
    const body = new URLSearchParams(new FormData(form));
    const response = await fetch(form.action, { method: "POST", body, signal });
    answer = new DOMParser().parseFromString(await response.text(), "text/html");
  } catch {
    // Told below.
  }
  if (signal.aborted) return;
  document.body.classList.remove("waiting");
  if (answer?.getElementById("decision")) show(answer);
  else fail(answer?.querySelector(".message"));
}

function show(answer) {
  for (const old of document.querySelectorAll("[data-live]")) {
    const fresh = answer.getElementById(old.id);
    if (!fresh) continue;
    for (const { id } of old.querySelectorAll("details[id][open]")) {
      answer.getElementById(id)?.setAttribute("open", "");
    }
    if (fresh.innerHTML !== old.innerHTML) old.replaceChildren(...fresh.childNodes);
  }
}

// A result that no longer matches the form must not stay on the screen.
function fail(message) {
  const notice = document.createElement("p");
  notice.className = "notice critical";
  notice.textContent = "The service did not answer. Change an input to try again.";
  document.getElementById("decision").replaceChildren(message ?? notice);
  document.getElementById("basis").replaceChildren();
  document.getElementById("brief").textContent = "No result";
}

async function copy(button) {
  const text = document.getElementById(button.dataset.copy);
  try {
    await navigator.clipboard.writeText(text.textContent);
    button.textContent = "Copied";
  } catch {
    // An EHR's frame may forbid the clipboard.
    text.closest("details").open = true;
    text.scrollIntoView({ block: "center" });
    getSelection().selectAllChildren(text);
    button.textContent = document.execCommand("copy") ? "Copied" : "Selected: copy it";
  }
}

function reveal(link, event) {
  const target = document.getElementById(link.hash.slice(1));
  const control = target?.querySelector("input:checked") ?? target?.querySelector("input, select");
  if (!control || !target.classList.contains("field")) return;
  event.preventDefault();
  target.closest("details").open = true;
  target.scrollIntoView({ block: "center" });
  control.focus();
}

document.addEventListener("click", (event) => {
  const target = event.target.closest("[data-copy], [data-print], a[href^='#']");
  if (target?.matches("[data-copy]")) copy(target);
  else if (target?.matches("[data-print]")) print();
  else if (target) reveal(target, event);
});

// A second press would be told that someone else had saved first.
let signing = false;
addEventListener("pageshow", () => (signing = false));
document.addEventListener("submit", (event) => {
  if (event.defaultPrevented || !event.target.elements.csrf) return;
  if (signing) event.preventDefault();
  signing = true;
});

// A choice that the record does not hold can be taken back: press it again, or press Delete.
function takeBack(radio) {
  if (form.elements[`was-${radio.name}`]) return;
  radio.checked = false;
  update();
}

if (form) {
  let sent = new FormData(form);
  form.addEventListener("formdata", (event) => (sent = event.formData));
  form.addEventListener("click", ({ target }) => {
    if (target.type === "radio" && sent.get(target.name) === target.value) takeBack(target);
  });
  form.addEventListener("keydown", ({ target, key }) => {
    if (target.type === "radio" && ["Delete", "Backspace"].includes(key)) takeBack(target);
  });
  form.addEventListener("input", (event) => event.target.matches("textarea") || update());
  form.addEventListener("submit", (event) => {
    if (!event.submitter?.matches(".unscripted")) return;
    event.preventDefault();
    update();
  });
}
