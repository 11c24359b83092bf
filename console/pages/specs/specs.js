// Comforts for the spec editor, which works without them.
"use strict";

(() => {
  const editor = document.getElementById("editor");
  const details = document.getElementById("details");
  if (details) new MutationObserver(() => details.scrollIntoView({ block: "nearest" })).observe(details, { childList: true });
  if (!editor) return;

  const source = editor.querySelector(".yaml textarea");
  if (source) {
    const problems = [...editor.querySelectorAll("[data-line]")];
    const gutter = editor.querySelector(".gutter");
    const numberLines = () => {
      const count = source.value.split("\n").length;
      source.rows = Math.max(count + 1, 16);
      while (gutter.childElementCount > count) gutter.lastChild.remove();
      for (let n = gutter.childElementCount + 1; n <= count; n++) gutter.appendChild(document.createElement("div")).textContent = n;
    };
    numberLines();
    source.addEventListener("input", numberLines);
    for (const link of problems) {
      const line = Number(link.dataset.line);
      gutter.children[line - 1]?.classList.add(link.dataset.tone);
      link.addEventListener("click", (event) => {
        event.preventDefault();
        const lines = source.value.split("\n").slice(0, line);
        const end = lines.join("\n").length;
        source.focus({ preventScroll: true });
        source.setSelectionRange(end - lines.at(-1).length, end);
        gutter.children[line - 1]?.scrollIntoView({ block: "center" });
      });
    }
  }

  for (const ticks of editor.querySelectorAll(".ticks")) {
    const boxes = [...ticks.querySelectorAll("[data-tokens]")];
    const total = () => {
      const ticked = boxes.filter((box) => box.checked);
      const cost = ticked.reduce((sum, box) => sum + Number(box.dataset.tokens), 0);
      ticks.querySelector("output").textContent = `${ticked.length} of ${boxes.length} ticked, about ${cost.toLocaleString("en")} tokens on every turn`;
    };
    ticks.addEventListener("change", total);
    ticks.addEventListener("click", ({ target: { dataset: { tick } } }) => {
      if (!tick) return;
      for (const box of boxes) box.checked = !box.disabled && (tick === "all" || (tick === "reads" && "reads" in box.dataset));
      total();
    });
  }

  // Nothing but this page holds an edit, so leaving it asks first.
  let unsaved = "unsaved" in editor.dataset;
  editor.addEventListener("input", () => (unsaved = true));
  editor.addEventListener("submit", () => (unsaved = false));
  addEventListener("beforeunload", (event) => unsaved && event.preventDefault());
})();
