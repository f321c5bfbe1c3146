// The address says which launch and which line are shown, so Back, Forward and links all work.

const picker = document.querySelector("nav select"), back = document.querySelector(".back");
const launches = [...document.querySelectorAll(".launch")];

/** Where each jump to a line began, the latest last. */
const origins = [];

function go(id) {
  if (location.hash === `#${id}`) return showAddress();
  if (document.getElementById(id).matches("tr")) {
    origins.push({ from: location.hash, to: `#${id}`, top: scrollY, focus: document.activeElement });
  }
  history.pushState(null, "", `${location.href.split("#")[0]}#${id}`);
  showAddress();
}

function showLaunch(chosen) {
  for (const article of launches) article.hidden = article !== chosen;
  for (const row of document.querySelectorAll("[data-launch]")) {
    row.ariaCurrent = row.dataset.launch === chosen.id ? "true" : null;
  }
  if (picker) picker.value = chosen.id;
  const section = chosen.querySelector(".timeline");
  if (section) section.inspector ??= new Inspector(section);
}

function showAddress() {
  const target = document.getElementById(location.hash.slice(1));
  const launch = target?.closest(".launch") ?? launches[0];
  if (launch) showLaunch(launch);
  document.querySelector(".marked")?.classList.remove("marked");
  if (target?.matches("tr")) {
    target.classList.add("marked");
    target.tabIndex = -1;
    target.focus({ preventScroll: true });
    target.scrollIntoView({ block: "center" });
  }
  if (origins.at(-1)?.from === location.hash) {
    const { top, focus } = origins.pop();
    const restore = () => (focus.focus({ preventScroll: true }), scrollTo({ top }));
    restore();
    // After this event the browser moves the focus to the launch that the address names.
    setTimeout(restore);
  }
  back.hidden = origins.at(-1)?.to !== location.hash;
}

// In a notebook's frame, a link that the browser followed itself would load the notebook.
addEventListener("click", (event) => {
  const link = event.target.closest("a");
  if (!link || event.ctrlKey || event.metaKey || event.shiftKey) return;
  event.preventDefault();
  go(link.hash.slice(1));
});
addEventListener("keydown", ({ key }) => key === "Escape" && !back.hidden && history.back());
addEventListener("popstate", showAddress);
addEventListener("pageshow", showAddress);
picker?.addEventListener("change", () => go(picker.value));
back.onclick = () => history.back();
showAddress();
