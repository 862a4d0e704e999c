// Every page works without this script, but for live progress and trying the service.
"use strict";

const each = (selector, act) => document.querySelectorAll(selector).forEach(act);

each("[data-back]", (button) => button.addEventListener("click", () => history.back()));

// A list changes at every arrow key, so by keyboard it is sent only on Enter or Tab.
each("[data-send]", (control) => {
  let browsing = false;
  let changed = false;
  const send = () => {
    const most = Number(control.dataset.most);
    const tooLarge = control.files?.[0]?.size > most;
    control.setCustomValidity(
      tooLarge ? `This file is over ${most / 1e6} MB. Start riskglass serve with a higher --size-limit.` : "",
    );
    if (!control.reportValidity()) return;
    sessionStorage.place = JSON.stringify([location.pathname, control.name]);
    control.form.noValidate = true;
    control.form.requestSubmit();
  };
  control.addEventListener("keydown", (event) => {
    const leaving = ["Enter", "Tab"].includes(event.key);
    browsing = !leaving && control.tagName === "SELECT";
    if (changed && leaving) {
      event.preventDefault();
      send();
    }
  });
  control.addEventListener("keyup", () => (browsing = false));
  control.addEventListener("pointerdown", () => (browsing = false));
  control.addEventListener("change", () => (browsing ? (changed = true) : send()));
});

// After such a refresh, go on from the same list.
if (sessionStorage.place) {
  const [path, name] = JSON.parse(sessionStorage.place);
  delete sessionStorage.place;
  if (path === location.pathname && name !== "file") document.getElementsByName(name)[0]?.focus();
}

// Each is the name of another field, and the values for which this one applies.
each("[data-when]", (field) => {
  const [name, ...wanted] = JSON.parse(field.dataset.when);
  const form = field.closest("form");
  form.addEventListener("change", () => {
    const given = new FormData(form).getAll(name).filter(Boolean);
    field.hidden = !given.some((value) => !wanted.length || wanted.includes(value));
  });
});

each("[data-count]", (count) => {
  const { count: name, noun } = count.dataset;
  const update = () => {
    const ticked = document.querySelectorAll(`[name=${name}]:checked`).length;
    count.textContent = noun ? `${ticked} ${noun}${ticked === 1 ? "" : "s"}` : ticked;
  };
  addEventListener("input", update);
  addEventListener("pageshow", update);
});

each(".drop input", (input) => {
  for (const name of ["dragenter", "dragleave", "drop"]) {
    input.addEventListener(name, () => input.form.classList.toggle("over", name === "dragenter"));
  }
});

// A second click must not start a second run.
each("form[method=post]", (form) =>
  form.addEventListener("submit", (event) => {
    if (form.classList.contains("busy")) event.preventDefault();
    form.classList.add("busy");
  }),
);
addEventListener("pageshow", () => each(".busy", (form) => form.classList.remove("busy")));

each("[data-unsaved]", (form) => {
  let edited = false;
  form.addEventListener("input", () => (edited = true));
  form.addEventListener("submit", () => (edited = false));
  addEventListener("beforeunload", (event) => edited && event.preventDefault());
});

// Ticking all must not overrule the checks, so a column that they left out stays as it is.
each("[data-ticks]", (buttons) => {
  buttons.hidden = false;
  buttons.addEventListener("click", ({ target }) => {
    if (!target.value) return;
    const all = target.value === "all";
    each(`[name=${buttons.dataset.ticks}]${all ? "[data-allowed]" : ""}`, (box) => (box.checked = all));
    target.form.dispatchEvent(new Event("input", { bubbles: true }));
  });
});

each("[data-follow]", async (box) => {
  let shown = "";
  for (;;) {
    await new Promise((resume) => setTimeout(resume, 600));
    const answer = await fetch(box.dataset.follow).catch(() => null);
    document.getElementById("unreachable").hidden = answer !== null;
    if (answer === null) continue;
    if (answer.status !== 200) return location.replace(location.pathname);
    const fragment = await answer.text();
    if (fragment !== shown) box.innerHTML = shown = fragment;
  }
});

each("[data-try]", (form) =>
  form.addEventListener("submit", async (event) => {
    event.preventDefault();
    const output = form.querySelector("output");
    try {
      const answer = await fetch(form.dataset.try, {
        method: "POST",
        headers: { "Content-Type": "application/json" },
        body: form.querySelector("textarea").value,
      });
      output.textContent = `${answer.status} ${answer.statusText}\n${JSON.stringify(await answer.json(), null, 2)}`;
    } catch {
      output.textContent = "The service is not answering.";
    }
  }),
);
