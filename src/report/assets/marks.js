// A reviewer's marks: kept in the browser, and saved as a corrections file.
import { keysOf } from "./columns.js";
import { cellsOf, indexOf, lineagesIn } from "./data.js";
import { asText } from "./words.js";

/**
 * @typedef {"right" | "wrong"} Verdict
 * `usual` is the label that the verdict stands for; `label` is the reviewer's own, if any, as typed.
 * @typedef {{verdict: Verdict, usual: string, label: string, note: string}} Opinion
 * @typedef {{label: string, note: string}} Correction
 *
 * What tells a row from one with the same key in other data. `sample` names the build's `Sample`.
 * @typedef {{key: string, trace: string, repo: string, sample: string}} Origin
 * The keys and traces of a few rows, by which a later build of the same data is known.
 * @typedef {[string, string][]} Sample
 *
 * `older` lists the corrections that the mark came after. `takenAt` is when a page found it in a build.
 * @typedef {Opinion & Origin & {older: string[], isSaved: boolean, takenAt?: number}} Mark
 * @typedef {{marks: Mark[], samples: Record<string, Sample>}} Stored
 * @typedef {{dataset: import("./data.js").Dataset, index: import("./data.js").Index, row: number}} Spot
 */

const SAMPLE_ROWS = 8;
/** Less than a lineage keeps of any value, so that a trace does not depend on where the value was cut. */
const TRACE_CHARS = 200;
const KEEP_TAKEN_MILLISECONDS = 30 * 24 * 3600 * 1000;

/**
 * A spreadsheet would run a cell that starts like this, unless a `'` comes first. A text that has such a `'` of its
 * own gets one more, so that exactly one can be taken off. The pipelines that read corrections do that.
 */
const FORMULA = /^'*(\p{White_Space}*[=+\-@]|[\t\r])/u;

/** @template T, K @param {T[]} items @param {(item: T) => K} keyOf */
function groupedBy(items, keyOf) {
  /** @type {Map<K, T[]>} */
  const groups = new Map();
  for (const item of items) {
    const key = keyOf(item);
    if (!groups.has(key)) groups.set(key, []);
    groups.get(key)?.push(item);
  }
  return groups;
}

/** @param {string} text */
function csvCell(text) {
  const safe = FORMULA.test(text) && !/^ *[+-]?\d+(\.\d+)? *$/.test(text) ? `'${text}` : text;
  return /[",;\t\r\n]/.test(safe) ? `"${safe.replaceAll('"', '""')}"` : safe;
}

/** @param {string} cell */
function unguarded(cell) {
  return cell.startsWith("'") && FORMULA.test(cell) ? cell.slice(1) : cell;
}

/** @param {string} text */
export function slugOf(text) {
  return text.toLowerCase().replace(/[^\p{L}\p{M}\p{N}]+/gu, "-").replace(/^-|-$/g, "");
}

/** A label in its usual spelling, from any that a corrections file may have. @param {string} text */
export function respelt(text) {
  const slug = slugOf(text);
  if (/^\s*-1(\.0)?\s*$/.test(text)) return "false";
  if (/^(true|yes|y|1|1-0|positive|(security-)?fix|security)$/.test(slug)) return "true";
  if (/^(false|no|n|0|0-0|negative|false-positive|(not|no|non)-(a-)?((security-)?fix|security)|wrong|none)$/.test(slug)) return "false";
  return slug.replace(/^(?:cwe-?)?0*([1-9]\d*)(?:-0)?$/, "CWE-$1");
}

/** A correction may give a hash by its start or within a link, and a CVE in any case and spacing. @param {string} written */
function namedRow(written) {
  const digits = /(?:^[\s'"`]*|\/commits?\/|\/\+\/|[?&;](?:id|h)=)([0-9a-f]{7,64})\b/i.exec(written)?.[1].toLowerCase();
  return { key: /^cve-\d+-\d+$/.test(slugOf(written)) ? slugOf(written).toUpperCase() : written.trim(), digits };
}

/** The corrections that the build had, and the labels that it would take. */
class Corrections {
  /** @param {import("./data.js").Review | null} review @param {string} keyColumn */
  constructor(review, keyColumn) {
    const [columns, rows, labels] = [review?.columns ?? [], review?.rows ?? [], review?.labels];
    this.labels = labels ?? null;
    this.bySlug = new Map(labels?.map((it) => [slugOf(it), it]));
    this.header = [...new Set([keyColumn, "label", "note", ...columns.filter((_, at) => rows.some((row) => row[at] !== null))])];
    const places = this.header.map((name) => columns.indexOf(name));
    this.rows = rows.map((row) => places.map((at) => unguarded(asText(row[at]))));
    const named = this.rows.map((row) => ({ row, ...namedRow(row[0]) }));
    this.byKey = groupedBy(named, (it) => it.key);
    this.byStart = groupedBy(named, (it) => it.digits?.slice(0, 7));
  }

  /** The label as it is to be saved, or null if the run would refuse it. @param {string} text */
  known(text) {
    if (!this.labels || this.labels.includes(text)) return text;
    // Where a row can be affirmed, these two words could as well mean "it has no category".
    if (/^(wrong|none)$/.test(slugOf(text)) && this.bySlug.has("true")) return this.bySlug.get(slugOf(text)) ?? null;
    return this.bySlug.get(slugOf(respelt(text))) ?? this.bySlug.get(slugOf(text)) ?? null;
  }

  /** @param {string} key */
  rowsOf(key) {
    const isHash = /^[0-9a-f]{40,}$/.test(key);
    const found = isHash ? this.byStart.get(key.slice(0, 7))?.filter((it) => it.digits && key.startsWith(it.digits)) : this.byKey.get(namedRow(key).key);
    return found?.map((it) => it.row) ?? [];
  }

  /** What the file's rows for a key come to. @param {string} key @returns {Correction | null} */
  of(key) {
    const rows = this.rowsOf(key).filter((row) => row[1].trim());
    if (!rows.length) return null;
    const label = (rows.find((row) => respelt(row[1]) !== "true") ?? rows[0])[1].trim();
    const notes = rows.map((row) => (row[2] || (row[this.header.indexOf("notes")] ?? "")).trim()).filter(Boolean);
    return { label: this.known(label) ?? label, note: [...new Set(notes)].sort().join("; ") };
  }

  /** The file, with these corrections in place of the earlier ones for their rows. @param {[string, Correction][]} corrections */
  csv(corrections) {
    const rows = new Set(this.rows);
    for (const [key, it] of corrections) {
      if (stateOf(it) === stateOf(this.of(key))) continue;
      const own = this.rowsOf(key);
      own.forEach((row) => rows.delete(row));
      rows.add([key, it.label, it.note, ...this.header.map((name, at) => (name === "notes" ? "" : (own[0]?.[at] ?? ""))).slice(3)]);
    }
    return [this.header, ...rows].map((row) => `${row.map(csvCell).join(",")}\n`).join("");
  }
}

/** FNV-1a. Other local pages can read the browser's storage, so it gets no row's text. @param {string} text */
function hashOf(text) {
  let hash = 0x811c9dc5;
  for (let at = 0; at < text.length; at++) hash = Math.imul(hash ^ text.charCodeAt(at), 0x01000193);
  return (hash >>> 0).toString(36);
}

/** @param {Correction | null} correction */
function stateOf(correction) {
  return correction ? `${correction.label}\n${correction.note}` : "";
}

/** Whether the key names the same thing in any data, as a commit's hash and a CVE's id do. @param {string} key */
function isUniversal(key) {
  return /\b[0-9a-f]{40,}\b|^CVE-\d+-\d+\b/.test(key);
}

/**
 * Hashes of each row's values. The first is its trace: the longest value that its source gave, of those that tell
 * rows apart. Unlike an output's own columns, that outlasts a change to the pipeline.
 * @param {import("./data.js").Sheet} sheet @param {number} block
 */
async function tracesIn(sheet, block) {
  const lineages = await lineagesIn(sheet, block);
  const rows = lineages.map((lineage) => sheet.steps.flatMap((step) => cellsOf(step, lineage).map((it) => asText(it[1]).slice(0, TRACE_CHARS))));
  const sourced = sheet.steps[0]?.columns.map((_, at) => at) ?? [];
  const varied = sourced.filter((at) => rows.some((it) => it[at] !== rows[0][at]));
  return rows.map((values, row) => {
    const telling = (/** @type {number[]} */ places) => places.map((at) => values[at]).filter((it) => it && it !== asText(lineages[row][0]));
    const [longest] = [varied, sourced].flatMap((places) => telling(places).sort((a, b) => b.length - a.length));
    return [longest ?? "", ...values].map(hashOf);
  });
}

/** The rows of the outputs that share a corrections file. */
class MarkableRows {
  /** @param {import("./data.js").Dataset[]} datasets @param {import("./data.js").Index[]} indexes */
  constructor(datasets, indexes) {
    /** @type {Map<string, Spot>} */
    this.spots = new Map();
    /** @type {string[]} */
    this.sampled = [];
    /** @type {Map<number, Promise<string[][]>>} */
    this.traces = new Map();
    datasets.forEach((dataset, at) => {
      const keys = keysOf(dataset.columns, indexes[at]);
      keys.forEach((key, row) => this.spots.has(key) || this.spots.set(key, { dataset, index: indexes[at], row }));
      this.sampled.push(...keys.filter((_, row) => row % Math.ceil(keys.length / SAMPLE_ROWS) === 0));
    });
    this.repos = new Set([...this.spots.keys()].map((key) => this.cell(key, "repo") ?? ""));
  }

  /** A value as the table has it, or undefined if there is no such row or column. @param {string} key @param {string} name */
  cell(key, name) {
    const spot = this.spots.get(key);
    const at = spot?.dataset.columns.findIndex((it) => it.name === name) ?? -1;
    return spot && at >= 0 ? asText(spot.index.cells[at]?.[spot.row]) : undefined;
  }

  /** @param {string} key */
  async tracesOf(key) {
    const spot = this.spots.get(key);
    if (!spot || isUniversal(key)) return [""];
    const { sheet } = spot.index;
    const block = Math.floor(spot.row / sheet.blockRows);
    const traces = this.traces.get(sheet.blocks[block]) ?? tracesIn(sheet, block);
    this.traces.set(sheet.blocks[block], traces);
    return (await traces)[spot.row % sheet.blockRows];
  }

  /** 1 if the row is here, -1 if another row has its key, and 0 if none has. @param {string} key @param {string} trace */
  async vote(key, trace) {
    if (!this.spots.has(key)) return 0;
    return trace === "" || (await this.tracesOf(key)).includes(trace) ? 1 : -1;
  }

  /** The marks that were made on this data, and not on other data that was built at the same path. @param {Stored} stored */
  async own({ marks, samples }) {
    /** @type {Set<Mark>} */
    const own = new Set();
    for (const [name, made] of groupedBy(marks, (it) => it.sample)) {
      let votes = 0;
      for (const [key, trace] of [...(samples[name] ?? []), ...made.map((it) => [it.key, it.trace])]) votes += await this.vote(key, trace);
      for (const mark of votes > 0 ? made : []) {
        const vote = await this.vote(mark.key, mark.trace);
        // A refresh may draw other negatives, and what was said of the earlier ones still holds.
        if (vote > 0 || (vote === 0 && name in samples && this.repos.has(mark.repo))) own.add(mark);
      }
    }
    return marks.filter((it) => own.has(it));
  }
}

/** @param {string} text @returns {Stored} */
function storedIn(text) {
  const stored = JSON.parse(text);
  if (!Array.isArray(stored)) return stored;
  // Earlier releases kept a list of keys and opinions.
  return { marks: stored.map(([key, it]) => ({ ...it, key, trace: "", repo: "", sample: "", older: [], isSaved: false })), samples: {} };
}

/** @param {Origin} origin */
function idOf({ key, trace, sample }) {
  return isUniversal(key) ? key : `${sample} ${trace} ${key}`;
}

/** @param {import("./data.js").Dataset} dataset */
function marksFileOf(dataset) {
  const keys = dataset.columns.filter((it) => it.role === "key");
  return { file: dataset.review?.file ?? `${dataset.node}-marks.csv`, keyColumn: keys.length === 1 ? keys[0].name : "key" };
}

/** Each output's marks. Outputs that share a corrections file share them. @param {import("./data.js").Dataset[]} datasets */
export function marksOf(datasets) {
  const sharing = groupedBy(datasets, (it) => JSON.stringify(marksFileOf(it)));
  return [...sharing.values()].flatMap((some) => {
    const marks = new Marks(some);
    return some.map((dataset) => ({ dataset, marks }));
  });
}

export class Marks {
  /** @param {import("./data.js").Dataset[]} datasets */
  constructor(datasets) {
    const { file, keyColumn } = marksFileOf(datasets[0]);
    this.datasets = datasets;
    this.file = file;
    this.keyColumn = keyColumn;
    this.place = `oraclebuild:${location.pathname}:${file}:${keyColumn}`;
    this.earlier = new Corrections(datasets[0].review, keyColumn);
    this.openedAt = Date.now();
    /** @type {Map<string, Mark>} */
    this.byKey = new Map();
    /** @type {Promise<MarkableRows> | undefined} */
    this.markable = undefined;
    /** @type {Sample} */
    this.sample = [];
    /** What the browser's storage holds, or would hold. */
    this.text = "[]";
    /** Whether the browser keeps the marks when the page closes. */
    this.isKept = true;
  }

  /** A page with no marks draws without waiting for the other outputs' rows. */
  rows() {
    return (this.markable ??= Promise.all(this.datasets.map(indexOf)).then((it) => new MarkableRows(this.datasets, it)));
  }

  /** Another tab may have changed the marks, so each use reads them again. */
  read() {
    try {
      const text = this.isKept ? (localStorage.getItem(this.place) ?? "[]") : this.text;
      const stored = storedIn(text);
      this.text = text;
      return stored;
    } catch {
      this.isKept = false;
      return storedIn(this.text);
    }
  }

  /** @param {(marks: Mark[]) => Mark[]} change */
  write(change) {
    const stored = this.read();
    const marks = change(stored.marks).filter((it) => Date.now() - (it.takenAt ?? Infinity) < KEEP_TAKEN_MILLISECONDS);
    const used = new Set(marks.map((it) => it.sample));
    const samples = Object.entries({ ...stored.samples, [hashOf(JSON.stringify(this.sample))]: this.sample }).filter((it) => used.has(it[0]));
    this.text = JSON.stringify({ marks, samples: Object.fromEntries(samples) });
    try {
      localStorage.setItem(this.place, this.text);
    } catch {
      this.isKept = false;
    }
  }

  /** @returns {Promise<void>} */
  async load() {
    const [stored, text] = [this.read(), this.text];
    // A tab that still shows an older build lacks what a newer one took in, so it goes on saving those marks.
    stored.marks = stored.marks.filter((it) => (it.takenAt ?? Infinity) > this.openedAt);
    if (!stored.marks.length) return this.byKey.clear();
    const rows = await this.rows();
    const own = await rows.own(stored);
    // A mark may have been made in the meantime.
    this.read();
    if (this.text !== text) return this.load();
    const [taken, open] = [new Set(), new Map()];
    for (const mark of own.map((it) => this.updated(it, rows))) {
      if (this.isTaken(mark)) taken.add(idOf(mark));
      // A refused label can only be mended in its row.
      else if (rows.spots.has(mark.key) || this.outcome(mark)) open.set(mark.key, mark);
    }
    this.byKey = open;
    if (taken.size) this.write((marks) => marks.map((it) => (taken.has(idOf(it)) ? { takenAt: this.openedAt, ...it } : it)));
  }

  /** The mark as it reads in this build, where its row may be in another output, or have another label. @param {Mark} mark @param {MarkableRows} rows @returns {Mark} */
  updated(mark, rows) {
    const earlier = this.earlier.of(mark.key);
    if (earlier && !mark.label.trim()) {
      const affirms = mark.usual === "true" && respelt(earlier.label) !== "false";
      const confirms = mark.verdict === "right" && !mark.older.includes(stateOf(earlier));
      if (affirms || confirms) return { ...mark, verdict: "right", usual: earlier.label };
    }
    const dataset = rows.spots.get(mark.key)?.dataset;
    if (!dataset) return mark;
    const usual = this.usualLabels(dataset, mark.key, (name) => rows.cell(mark.key, name));
    // The table has only the start of a long value.
    if (usual[mark.verdict] === mark.usual || usual[mark.verdict].endsWith("…")) return mark;
    const verdict = usual.right === mark.usual ? "right" : "wrong";
    return { ...mark, verdict, usual: usual[verdict], label: mark.label.trim() || (usual[verdict] === mark.usual ? "" : mark.usual) };
  }

  /** Whether the build has the mark, or a correction that was written after the mark was saved. @param {Mark} mark */
  isTaken(mark) {
    const earlier = stateOf(this.earlier.of(mark.key));
    if (!earlier) return false;
    const isSame = earlier === stateOf(this.outcome(mark));
    return mark.older.includes(earlier) ? isSame && mark.isSaved : isSame || mark.isSaved;
  }

  /** @param {string} key @returns {Promise<Origin>} */
  async originOf(key) {
    const rows = await this.rows();
    /** @type {Sample} */
    const sample = [];
    for (const it of rows.sampled) sample.push([it, (await rows.tracesOf(it))[0]]);
    this.sample = sample;
    return { key, trace: (await rows.tracesOf(key))[0], repo: rows.cell(key, "repo") ?? "", sample: hashOf(JSON.stringify(sample)) };
  }

  /** @param {Origin} origin @param {Opinion | null} opinion */
  set(origin, opinion) {
    const last = this.byKey.get(origin.key);
    // The next build may bring what was saved before this change, and that must not outrank it.
    const older = [...(last?.older ?? []), stateOf(this.earlier.of(origin.key)), last?.isSaved ? stateOf(this.outcome(last)) : ""];
    const mark = opinion && { ...origin, ...opinion, older: [...new Set(older)].filter(Boolean), isSaved: false };
    if (mark) this.byKey.set(origin.key, mark);
    else this.byKey.delete(origin.key);
    const replaced = [origin, last ?? origin].map(idOf);
    this.write((marks) => [...marks.filter((it) => it.key !== origin.key || !replaced.includes(idOf(it))), ...(mark ? [mark] : [])]);
  }

  /**
   * The label that each verdict on a row stands for.
   * @param {import("./data.js").Dataset} dataset @param {string} key @param {(column: string) => string | undefined} cell
   */
  usualLabels({ review }, key, cell) {
    if (!review) return { right: "right", wrong: "wrong" };
    const wrong = cell(review.wrong) ?? review.wrong;
    // To call a corrected row right is to confirm its correction, and a row with no label is confirmed to have none.
    return { right: this.earlier.of(key)?.label ?? ((cell(review.right) ?? review.right) || wrong), wrong };
  }

  /** What is saved for a mark, or null if its label is refused. @param {Mark} mark @returns {Correction | null} */
  outcome(mark) {
    const [typed, earlier] = [mark.label.trim(), this.earlier.of(mark.key)];
    const isGiven = this.datasets.some((it) => it.review?.right === mark.usual || it.review?.wrong === mark.usual);
    const label = !typed && isGiven ? mark.usual : this.earlier.known(typed || mark.usual);
    // An earlier note explains the earlier label, so it stays only with that.
    return label === null ? null : { label, note: mark.note.trim() || (earlier?.label === label ? earlier.note : "") };
  }

  /** The marks whose labels are not refused. @returns {[string, Correction][]} */
  outcomes() {
    return [...this.byKey.values()].flatMap((mark) => {
      const outcome = this.outcome(mark);
      return outcome ? [[mark.key, outcome]] : [];
    });
  }

  async save() {
    await this.load();
    const link = document.createElement("a");
    link.href = URL.createObjectURL(new Blob([this.earlier.csv(this.outcomes())], { type: "text/csv" }));
    link.download = this.file;
    link.click();
    const saved = [...this.byKey.values()].filter((it) => this.outcome(it));
    saved.forEach((it) => (it.isSaved = true));
    const ids = new Set(saved.map(idOf));
    this.write((marks) => marks.map((it) => (ids.has(idOf(it)) ? { ...it, isSaved: true } : it)));
  }
}
