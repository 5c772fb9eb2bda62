// A unified diff, file by file.
import { cellsOf } from "./data.js";
import { el } from "./dom.js";
import { digits } from "./words.js";

/** @param {unknown} value @returns {value is string} */
export function isDiff(value) {
  return typeof value === "string" && value.startsWith("diff --git ");
}

/** @param {string} text */
function fileOf(text) {
  const [header, ...lines] = text.replace(/\n$/, "").split("\n");
  let [before, after, added, removed, isInHunk] = [0, 0, 0, 0, false];
  /** @param {string} kind @param {number | null} old @param {number | null} now @param {string} code */
  const line = (kind, old, now, code) =>
    el("div", `line ${kind}`, el("span", "number", String(old ?? "")), el("span", "number", String(now ?? "")), el("span", "code", code));
  const shown = lines.map((code) => {
    const hunk = /^@@ -(\d+)(?:,\d+)? \+(\d+)/.exec(code);
    if (hunk) {
      [before, after, isInHunk] = [Number(hunk[1]), Number(hunk[2]), true];
      return line("hunk", null, null, code);
    }
    if (!isInHunk) return !/^(index|---|\+\+\+) /.test(code) && line("hunk", null, null, code);
    if (code[0] === "+") {
      added++;
      return line("added", null, after++, code);
    }
    if (code[0] === "-") {
      removed++;
      return line("removed", before++, null, code);
    }
    return code[0] === " " ? line("", before++, after++, code) : line("hunk", null, null, code);
  });
  const paths = header.slice("diff --git ".length);
  const path = /^a\/(.+) b\/\1$/.exec(paths)?.[1] ?? paths;
  const summary = el("summary", "", el("span", "name", path), el("span", "plus", `+${added}`), el("span", "minus", `−${removed}`));
  const file = el("details", "file", summary, el("div", "lines", shown));
  file.open = true;
  return file;
}

/**
 * Says that the diff is cut short, if it is. A pipeline tells so in the columns NAME_truncated and NAME_chars
 * beside the diff. The report ends what it cuts itself with an ellipsis, where a whole diff has a line break.
 * @param {string} diff @param {import("./lineage.js").Told[]} told
 */
export function cutNotice(diff, told) {
  const steps = told.flatMap(({ sheet, lineage }) => sheet.steps.map((it) => new Map(cellsOf(it, lineage))));
  const isSame = (/** @type {unknown} */ value) => isDiff(value) && diff.startsWith(value.slice(0, -1));
  const lengths = steps.flatMap((cells) => [...cells].filter(([name, it]) => isSame(it) && cells.get(`${name}_truncated`) === true).map(([name]) => cells.get(`${name}_chars`)));
  if (!lengths.length && !diff.endsWith("…")) return null;
  const [shown, whole] = [digits([...diff.replace(/…$/, "")].length), lengths.find((it) => typeof it === "number")];
  const rest = lengths.length ? "" : " The output's file has the rest.";
  return el("p", "notice cut", `This diff is cut short: it shows ${whole ? `${shown} of ${digits(whole)}` : `the first ${shown}`} characters.${rest}`);
}

/** @param {string} text */
export function diffView(text) {
  return el("div", "diff", text.split(/(?<=\n)(?=diff --git )/).map(fileOf));
}
