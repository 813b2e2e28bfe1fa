// Reviewing works without this file. It keeps pages current and guards against double clicks.

async function refresh(element) {
  const response = await fetch(element.dataset.source);
  if (response.status === 401 && element.id === "live") location.reload();
  if (!response.ok) throw new Error(response.statusText);
  const page = new DOMParser().parseFromString(await response.text(), "text/html");
  const fresh = page.getElementById(element.id);
  if (fresh.innerHTML === element.drawn) return;
  element.drawn = fresh.innerHTML;
  element.replaceChildren(...fresh.childNodes);
}

async function follow(element) {
  element.drawn = element.innerHTML;
  for (;;) {
    await new Promise((wake) => setTimeout(wake, element.dataset.every * 1000));
    if (document.hidden) continue;
    const isStale = await refresh(element).then(() => false, () => true);
    element.classList.toggle("stale", isStale);
  }
}

for (const element of document.querySelectorAll("[data-source]")) {
  if (element.dataset.every) follow(element);
  else element.closest("details").addEventListener("toggle", () => refresh(element), { once: true });
}

// The next action's button appears where this one's was, so a second click must not reach it.
for (const button of document.querySelectorAll("[data-pause]")) {
  button.disabled = true;
  setTimeout(() => (button.disabled = false), 600);
}

addEventListener("submit", (event) => (event.target.inert = event.target.method === "post"));
addEventListener("pageshow", () => {
  for (const form of document.forms) form.inert = false;
});
