// A reviewer's marks: kept in the browser, and saved as a corrections file.
import { asText } from "./words.js";

/**
 * `usual` is the label that the verdict stands for; `label` is the reviewer's own, if any.
 * @typedef {{verdict: "right" | "wrong", usual: string, label: string, note: string}} Mark
 */

/** A spreadsheet would run a cell that starts like a formula. @param {string} text */
function csvCell(text) {
  const safe = /^\s*[=+\-@]|^[\t\r]/.test(text) && !/^[+-]?\d+(\.\d+)?$/.test(text) ? `'${text}` : text;
  return /[",;\t\r\n]/.test(safe) ? `"${safe.replaceAll('"', '""')}"` : safe;
}

/** An earlier correction may give a hash by its start, or within a link. @param {string} written @param {string} key */
function isSameRow(written, key) {
  const [text, wanted] = [written.trim().toLowerCase(), key.toLowerCase()];
  if (text === wanted) return true;
  return /^[0-9a-f]{40,}$/.test(wanted) && (text.match(/\b[0-9a-f]{7,}\b/g) ?? []).some((it) => wanted.startsWith(it));
}

export class Marks {
  /** Outputs that share a corrections file share their marks. @param {import("./data.js").Dataset} dataset */
  constructor(dataset) {
    const keys = dataset.columns.filter((it) => it.role === "key");
    this.review = dataset.review;
    this.keyColumn = keys.length === 1 ? keys[0].name : "key";
    this.file = dataset.review ? "corrections.csv" : `${dataset.node}-marks.csv`;
    this.place = `oraclebuild:${location.pathname}:${this.file}:${this.keyColumn}`;
    /** @type {Map<string, Mark>} */
    this.byKey = new Map();
    /** Whether the browser keeps the marks when the page closes. */
    this.isKept = true;
    this.load();
  }

  load() {
    try {
      if (this.isKept) this.byKey = new Map(JSON.parse(localStorage.getItem(this.place) ?? "[]"));
    } catch {
      this.isKept = false;
    }
  }

  /** @param {string} key @param {Mark | null} mark */
  set(key, mark) {
    // Another tab may have added some.
    this.load();
    if (mark) this.byKey.set(key, mark);
    else this.byKey.delete(key);
    try {
      localStorage.setItem(this.place, JSON.stringify([...this.byKey]));
    } catch {
      this.isKept = false;
    }
  }

  /** The label that a verdict on this row stands for. @param {"right" | "wrong"} verdict @param {Map<string, unknown>} row */
  usualLabel(verdict, row) {
    const word = this.review?.[verdict] ?? verdict;
    return this.review && row.has(word) ? asText(row.get(word)) : word;
  }

  csv() {
    this.load();
    const [columns, rows] = [this.review?.columns ?? [], this.review?.rows ?? []];
    const used = columns.filter((_, at) => rows.some((row) => row[at] !== null));
    const header = [...new Set([this.keyColumn, "label", "note", ...used])];
    const keys = [...this.byKey.keys()];
    const earlier = rows.map((row) => header.map((name) => asText(row[columns.indexOf(name)])));
    const kept = earlier.filter((row) => !keys.some((key) => isSameRow(row[0], key)));
    const marked = [...this.byKey].map(([key, mark]) => [key, mark.label.trim() || mark.usual, mark.note]);
    return [header, ...kept, ...marked].map((row) => `${header.map((_, at) => csvCell(row[at] ?? "")).join(",")}\n`).join("");
  }

  save() {
    const link = document.createElement("a");
    link.href = URL.createObjectURL(new Blob([this.csv()], { type: "text/csv" }));
    link.download = this.file;
    link.click();
  }
}
