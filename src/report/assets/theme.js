// Light or dark: the system's theme, until the reader chooses one.
import { button, titled } from "./dom.js";

const THEME_PLACE = "oraclebuild:theme";

export function restoreTheme() {
  try {
    const theme = localStorage.getItem(THEME_PLACE);
    if (theme === "light" || theme === "dark") document.documentElement.dataset.theme = theme;
  } catch {
    // Without storage, the system's theme applies.
  }
}

function toggleTheme() {
  const { dataset } = document.documentElement;
  const isDark = dataset.theme ? dataset.theme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
  dataset.theme = isDark ? "light" : "dark";
  try {
    localStorage.setItem(THEME_PLACE, dataset.theme);
  } catch {
    // Without storage, the choice lasts until the page closes.
  }
}

export function themeButton() {
  return Object.assign(titled(button("icon", toggleTheme, "◐"), "Light or dark"), { ariaLabel: "Light or dark" });
}
