// What pages ask for with data attributes:
//   data-live="URL"      keep the element's content as that fragment, until it holds a data-live-stop
//   data-target="#id"    submit the form in the background, and show the reply there
//   data-confirm="TEXT"  ask before submitting
//   data-busy="TEXT"     a submit button's label while it waits
//   data-autosubmit      submit the form when it changes
//   data-copy="TEXT"     copy on a click
"use strict";

(() => {
  const refreshEvery = 2000;
  const focusable = "a[href], button, summary, input, select, textarea";
  const shown = new WeakMap();

  const fetchFragment = (url, options) => fetch(url, { ...options, headers: { "X-Fragment": "1" } });

  // Replacing these would lose what someone is typing, or about to copy.
  function inUse(element) {
    const selection = getSelection();
    const typing = element.contains(document.activeElement) && document.activeElement.matches("input, select, textarea");
    return typing || element.querySelector("[aria-busy]") || (!selection.isCollapsed && element.contains(selection.anchorNode));
  }

  // A control is known by its markup and its form's, so focus never lands on
  // another row's button when rows move.
  const identity = (control) => (control.form ?? control).outerHTML + control.outerHTML;

  function replace(element, html) {
    const active = document.activeElement;
    const focused = active !== element && element.contains(active) && identity(active);
    const folds = [...element.querySelectorAll("details[id]")].map(({ id, open }) => ({ id, open }));
    const scrolls = [...element.querySelectorAll(".table")].map((table) => table.scrollLeft);
    element.innerHTML = html;
    for (const { id, open } of folds) document.getElementById(id)?.toggleAttribute("open", open);
    element.querySelectorAll(".table").forEach((table, i) => (table.scrollLeft = scrolls[i] ?? 0));
    if (focused) [...element.querySelectorAll(focusable)].find((c) => identity(c) === focused)?.focus({ preventScroll: true });
  }

  async function refresh(element) {
    if (element.querySelector("[data-live-stop]")) return;
    const reply = await fetchFragment(element.dataset.live, { signal: AbortSignal.timeout(40000) });
    if (reply.status === 401) return location.reload();
    const html = await reply.text();
    if (!reply.ok) throw new Error(html);
    if (inUse(element)) return;
    if (html !== shown.get(element)) replace(element, html);
    shown.set(element, html);
  }

  async function refreshAll() {
    if (!document.hidden) {
      const results = await Promise.allSettled([...document.querySelectorAll("[data-live]")].map(refresh));
      document.getElementById("stale")?.toggleAttribute("hidden", results.every((r) => r.status === "fulfilled"));
    }
    setTimeout(refreshAll, refreshEvery);
  }
  setTimeout(refreshAll, refreshEvery);

  // markBusy returns what undoes it. The button stays enabled, or its value would not be sent.
  function markBusy(button) {
    if (!button?.dataset.busy) return () => {};
    const label = [...button.childNodes];
    button.textContent = button.dataset.busy;
    button.setAttribute("aria-busy", "true");
    return () => {
      button.replaceChildren(...label);
      button.removeAttribute("aria-busy");
    };
  }

  async function submitInto(target, form, button) {
    const action = button?.getAttribute("formaction") ?? form.getAttribute("action") ?? location.href;
    try {
      const reply = await fetchFragment(action, { method: "POST", body: new URLSearchParams(new FormData(form, button)) });
      if (reply.redirected) return location.assign(reply.url);
      const text = await reply.text();
      if (reply.headers.get("Content-Type")?.startsWith("text/html")) target.innerHTML = text;
      else showFault(target, text);
    } catch {
      showFault(target, "The console did not answer. Check the connection, then try again.");
    }
  }

  function showFault(target, textContent) {
    target.replaceChildren(Object.assign(document.createElement("div"), { className: "callout bad", role: "alert", textContent }));
  }

  document.addEventListener("submit", (event) => {
    const { target: form, submitter: button } = event;
    if (event.defaultPrevented) return;
    const setting = (name) => button?.getAttribute(name) ?? form.getAttribute(name);
    const question = setting("data-confirm");
    if (button?.hasAttribute("aria-busy") || (question && !confirm(question))) return event.preventDefault();
    const done = markBusy(button);
    const target = setting("data-target");
    if (!target) return addEventListener("pageshow", done, { once: true });
    event.preventDefault();
    submitInto(document.querySelector(target), form, button).finally(done);
  });

  document.addEventListener("change", ({ target }) => target.closest("form[data-autosubmit]")?.requestSubmit());

  document.addEventListener("click", async ({ target }) => {
    const button = target.closest("[data-copy]");
    if (!button || button.dataset.copied) return;
    const label = [...button.childNodes];
    button.dataset.copied = "true";
    button.textContent = await navigator.clipboard.writeText(button.dataset.copy).then(() => "Copied", () => "Not copied");
    setTimeout(() => {
      button.replaceChildren(...label);
      delete button.dataset.copied;
    }, 1500);
  });

  // Only the browser knows the reader's time zone.
  document.addEventListener("mouseover", ({ target }) => {
    if (target.matches?.("time[datetime]")) target.title = new Date(target.dateTime).toLocaleString();
  });
})();
