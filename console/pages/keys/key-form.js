// The key form. Its fields have no names and start disabled, so only this script can send anything.
import { checkValue, seal } from "./seal.js";

const field = (id) => document.getElementById(`key-${id}`);
const [form, name, value, destinations, fault, button] = ["form", "name", "value", "destinations", "fault", "seal"].map(field);
const docks = [...form.querySelectorAll("[data-public-key]")];
const replaces = "replaces" in form.dataset;

async function post(path, content) {
  const request = { method: "POST", body: JSON.stringify(content), redirect: "manual", headers: { Accept: "application/json", "Content-Type": "application/json" } };
  const reply = await fetch(path, request).catch(() => {
    throw new Error("The console did not answer. Check the connection, then try again.");
  });
  if (reply.type === "opaqueredirect") return; // following it would use up its notice
  const answer = await reply.json().catch(() => ({}));
  if (!reply.ok) throw new Error(answer.error ?? `The console answered ${reply.status}.`);
  return answer;
}

// keep accepts a blank edit only if it asks for nothing that needs the value.
function keep() {
  if (!replaces) throw new Error("Paste the key's value.");
  if (destinations.value.trim() !== destinations.defaultValue || docks.some((dock) => dock.checked !== dock.defaultChecked)) {
    throw new Error("Nothing was changed. Destinations and docks are sealed with the value, so paste the value again to change them.");
  }
  location.assign("/keys?kept");
}

async function send() {
  const key = { name: name.value.trim(), value: value.value.trim() };
  if (!key.value) return keep();
  checkValue(key.value);
  if (key.name.includes(key.value) || destinations.value.includes(key.value)) {
    throw new Error("The value is also in the name or the destinations, which are not secret. Take it out of those.");
  }
  const chosen = docks.filter((dock) => dock.checked);
  if (chosen.length === 0) throw new Error("Tick at least one dock.");
  key.destinations = await post("/keys/check", { name: key.name, destinations: destinations.value, replaces });
  const boxes = Object.fromEntries(chosen.map((dock) => [dock.value, seal(dock.dataset.publicKey, key)]));
  await post("/keys", { name: key.name, boxes });
  location.assign("/keys");
}

form.addEventListener("submit", async (event) => {
  event.preventDefault();
  if (button.hasAttribute("aria-busy")) return;
  button.setAttribute("aria-busy", "true");
  fault.hidden = true;
  try {
    await send();
  } catch (error) {
    fault.textContent = error.message;
    fault.hidden = false;
  }
  button.removeAttribute("aria-busy");
});

// A known name brings its destinations, unless the person has typed their own.
let suggested = destinations.value;
name.addEventListener("input", () => {
  if (destinations.value !== suggested) return;
  const known = [...name.list.options].find((option) => option.value === name.value.trim());
  destinations.value = suggested = known?.dataset.destinations ?? "";
});

// The Back button must not find the value.
addEventListener("pagehide", () => (value.value = ""));

value.disabled = button.disabled = false;
(name.value ? value : name).focus();
