// Printing: the date, and the largest type at which the whole page fits on one sheet.
(() => {
  // Below the last size, a second sheet is better than type that cannot be read.
  const POINTS = [10, 9.5, 9, 8.5, 8, 7.5, 7, 6.5, 6];
  // Letter is shorter than A4, and leaves 255 mm between the margins.
  const HEIGHT_PX = (250 * 96) / 25.4;

  /** A page cannot measure its printed form, so it wears the print style for a moment. */
  function asPrinted(measure) {
    const lists = [...document.styleSheets[0].cssRules].flatMap((rule) => rule.media ?? []);
    const [texts, top] = [lists.map((list) => list.mediaText), scrollY];
    lists.forEach((list, i) => (list.mediaText = texts[i] === "print" ? "all" : "not all"));
    measure();
    lists.forEach((list, i) => (list.mediaText = texts[i]));
    scrollTo(0, top);
  }

  function fit() {
    for (const size of POINTS) {
      document.documentElement.style.setProperty("--printed-size", `${size}pt`);
      if (document.body.offsetHeight <= HEIGHT_PX) return;
    }
  }

  function prepare() {
    Dom.byId("date").textContent = new Date().toLocaleDateString("en-GB", { dateStyle: "long" });
    App.finishExplaining();
    document.querySelectorAll("details").forEach((details) => (details.open = true));
    asPrinted(fit);
  }
  addEventListener("beforeprint", prepare);
})();
