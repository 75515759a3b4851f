// Light or dark: the system's choice, unless the person has made the other one.

const isSystemDark = () => matchMedia("(prefers-color-scheme: dark)").matches;

export function applyTheme() {
  document.documentElement.style.colorScheme = localStorage.getItem("theme") ?? "";
}

export function switchTheme() {
  const wasDark = (localStorage.getItem("theme") ?? (isSystemDark() ? "dark" : "light")) === "dark";
  if (wasDark === isSystemDark()) localStorage.setItem("theme", wasDark ? "light" : "dark");
  else localStorage.removeItem("theme");
  applyTheme();
}
