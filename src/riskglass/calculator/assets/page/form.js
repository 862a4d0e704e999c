// One field for each question. A field has an `element`, and can `read` its answer, `show` what is
// wrong with it, `clear` itself and take the `focus`.
const Form = (() => {
  const { el, chip } = Dom;
  // With more levels than this, a list is easier than buttons.
  const MOST_CHIPS = 7;
  const imputed = (how) => (how ? `Imputed ${how}.` : "Imputed: the model fills this gap from the study’s patients.");

  const nothing = (question, status) => ({ status, value: NaN, unit: question.units[0] });

  function numberControl(question, id, data) {
    const signed = (question.plausible ?? question.observed ?? [-1])[0] < 0;
    // A phone's number pad has no minus sign.
    const input = el("input", {
      id, type: "text", inputmode: signed ? "text" : "decimal", enterkeyhint: "next",
      autocomplete: "off", spellcheck: "false", "aria-describedby": `${id}-note`,
    });
    const names = question.units.map((unit) => unit.name);
    const units = names.length > 1 && el("select", { "aria-label": `Unit of ${question.title}`, autocomplete: "off" }, names.map((name) => el("option", {}, name)));
    const unknown = el("input", { type: "checkbox", autocomplete: "off", "aria-label": `${question.title} is unknown` });
    input.addEventListener("input", () => (unknown.checked = false));
    unknown.addEventListener("input", () => (input.value = ""));
    const unit = () => question.units[units ? units.selectedIndex : 0];
    const suffix = units || (names[0] && el("span", { class: "unit", id: `${id}-unit` }, names[0]));
    if (suffix && !units) input.setAttribute("aria-describedby", `${id}-unit ${id}-note`);
    return {
      input,
      element: el("div", { class: "controls" }, el("div", { class: "number" }, input, suffix), el("label", { class: "chip unknown" }, unknown, el("span", {}, "Unknown"))),
      read: () => (unknown.checked ? nothing(question, "unknown") : Answers.read(question, input.value, unit(), data.far_outside)),
      hint: () => (question.observed ? `Study’s range: ${Answers.span(question, question.observed, unit())}` : ""),
      clear: () => ([input.value, unknown.checked] = ["", false]),
    };
  }

  /** `position` counts the levels, then Unknown; it is negative while nothing is chosen. */
  function chosen(question, position) {
    if (position < 0) return nothing(question, "empty");
    return position < question.levels.length ? { status: "given", value: position, unit: question.units[0] } : nothing(question, "unknown");
  }

  // A study may have a level of its own by this name.
  const choices = ({ levels }) => [...levels, levels.some((level) => /^unknown$/i.test(level)) ? "Not recorded" : "Unknown"];

  function chipControl(question, id) {
    const chips = choices(question).map((text) => chip({ name: id }, text));
    chips.at(-1).classList.add("unknown");
    const inputs = chips.map((each) => each.firstChild);
    return {
      input: inputs[0],
      element: el("div", { class: "chips", role: "radiogroup", "aria-labelledby": `${id}-title`, "aria-describedby": `${id}-note` }, chips),
      read: () => chosen(question, inputs.findIndex((input) => input.checked)),
      clear: () => inputs.forEach((input) => (input.checked = false)),
    };
  }

  function listControl(question, id) {
    const options = ["Choose…", ...choices(question)].map((text) => el("option", {}, text));
    const input = el("select", { id, autocomplete: "off", "aria-describedby": `${id}-note` }, options);
    return { input, element: input, read: () => chosen(question, input.selectedIndex - 1), clear: () => (input.selectedIndex = 0) };
  }

  function field(question, data) {
    const id = `answer-${question.place}`;
    const count = question.levels.length;
    const control = (!count ? numberControl : count > MOST_CHIPS ? listControl : chipControl)(question, id, data);
    const title = control.input.id ? el("label", { for: id }, question.title) : el("span", { id: `${id}-title` }, question.title);
    const note = el("p", { class: "note", id: `${id}-note` });
    const optional = !question.needed && el("span", { class: "quiet on-screen" }, " (optional: it does not change the risk)");
    const printed = el("b", { class: "on-paper" });
    const element = el("div", { class: "field" }, el("div", { class: "title" }, title, optional), control.element, printed, note);

    /** An empty answer prints as its choices or its unit, to be filled in by hand. */
    function written({ status, value, unit }) {
      if (status === "unknown") return choices(question).at(-1);
      if (!count) return `${control.input.value} ${unit.name}`.trim();
      return status === "empty" ? question.levels.join(" / ") : question.levels[value];
    }

    /** A number is not called wrong while it is still being typed. */
    function show(answer, { typing }) {
      const { status, message, unit } = answer;
      title.textContent = unit.title;
      printed.textContent = written(answer);
      const held = typing && element.contains(document.activeElement) && ["wrong", "outside"].includes(status);
      if (held && element.dataset.status === status) return;
      element.dataset.status = held ? "empty" : status;
      control.input.ariaInvalid = String(element.dataset.status === "wrong");
      note.textContent = status === "unknown" && question.needed ? (question.if_unknown ?? imputed(question.imputed_how)) : (!held && message) || (control.hint?.() ?? "");
    }

    function focus() {
      control.input.focus({ preventScroll: true });
      element.scrollIntoView({ block: "center" });
    }
    return { element, show, focus, read: control.read, clear: control.clear };
  }

  return { field };
})();
