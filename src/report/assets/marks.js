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
    // The row may be in another output by now, where its mark would mean the opposite.
    const earlier = this.earlier(this.header());
    for (const [key, mark] of [...this.byKey]) {
      const [, label, note] = earlier.find((row) => isSameRow(row[0], key)) ?? [];
      if (label === (mark.label.trim() || mark.usual) && note.endsWith(mark.note.trim())) this.set(key, null);
    }
  }

  header() {
    const used = this.review?.columns.filter((_, at) => this.review?.rows.some((row) => row[at] !== null));
    return [...new Set([this.keyColumn, "label", "note", ...(used ?? [])])];
  }

  /** The corrections that the build had. @param {string[]} header */
  earlier(header) {
    const places = header.map((name) => this.review?.columns.indexOf(name) ?? -1);
    return this.review?.rows.map((row) => places.map((at) => asText(row[at]))) ?? [];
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
    const header = this.header();
    let rows = this.earlier(header);
    for (const [key, mark] of this.byKey) {
      const own = rows.filter((row) => isSameRow(row[0], key));
      // To call a corrected row right is to confirm its correction.
      const confirmed = mark.verdict === "right" && !mark.label.trim() ? own.filter((row) => row[1].trim()) : [];
      if (confirmed.length) confirmed[0][2] = mark.note || confirmed[0][2];
      else rows = [...rows.filter((row) => !own.includes(row)), [key, mark.label.trim() || mark.usual, mark.note]];
    }
    return [header, ...rows].map((row) => `${header.map((_, at) => csvCell(row[at] ?? "")).join(",")}\n`).join("");
  }

  save() {
    const link = document.createElement("a");
    link.href = URL.createObjectURL(new Blob([this.csv()], { type: "text/csv" }));
    link.download = this.file;
    link.click();
  }
}
