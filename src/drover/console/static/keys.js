// `/` goes to the search box, and `g` with a letter to a page.
let leader = 0;
addEventListener("keydown", (event) => {
  if (event.ctrlKey || event.metaKey || event.altKey) return;
  if (event.target.closest("input, textarea, select, [contenteditable], [role=combobox]")) return;
  const page = [...document.querySelectorAll("a[data-key]")].find((link) => link.dataset.key === event.key);
  const search = document.querySelector(".toolbar .wide input");
  if (page && Date.now() - leader < 1500) page.click();
  else if (event.key === "/" && search) {
    event.preventDefault();
    search.focus();
  }
  leader = event.key === "g" ? Date.now() : 0;
});

function switchTheme() {
  const dark = !Quasar.Dark.isActive;
  document.cookie = `drover-theme=${dark ? "dark" : "light"}; path=/; max-age=31536000; samesite=lax`;
  Quasar.Dark.set(dark);
}
