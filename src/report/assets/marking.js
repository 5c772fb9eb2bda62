// The form that marks an open row right or wrong, and says what will be saved for it.
import { button, el, fill, titled } from "./dom.js";
import { respelt, slugOf } from "./marks.js";
import { asText } from "./words.js";

const MAX_OFFERS = 60;

/** What a label says of a row, in the pipelines whose labels the page knows. @param {import("./data.js").Dataset} dataset @param {string} keyColumn @param {string} label */
function meaningOf({ review }, keyColumn, label) {
  const word = respelt(label);
  if (keyColumn === "link" && review?.wrong === "false") return word === "false" ? "this link is rejected" : "this link is accepted";
  if (keyColumn === "cve" && review?.wrong === "false") return word === "false" ? "this CVE is left with no CWE" : `the weakness of this CVE is ${label}`;
  if (keyColumn !== "sha" || [review?.right, review?.wrong].sort().join() !== "false,true") return null;
  if (word === "false") return "this commit is no security fix";
  if (word === "true") return "this commit is a security fix";
  return `this commit is a security fix, and its ${word.startsWith("CWE-") ? "weakness" : "category"} is ${label}`;
}

/** What will be saved for a row, in words. @param {import("./data.js").Dataset} dataset @param {import("./marks.js").Marks} marks @param {string} key */
function outcomeWords(dataset, marks, key) {
  const [mark, earlier] = [marks.byKey.get(key), marks.earlier.of(key)];
  const outcome = mark ? marks.outcome(mark) : earlier;
  if (!outcome) return [mark ? `“${mark.label.trim() || mark.usual}” is no known label, so this mark will not be saved.` : "Nothing will be saved for this row."];
  const [meaning, usual] = [outcome.label, mark?.usual ?? ""].map((it) => meaningOf(dataset, marks.keyColumn, it));
  const isOverruled = mark && usual && (respelt(outcome.label) === "false") !== (respelt(mark.usual) === "false");
  return [
    mark ? "Will be saved as " : "Already corrected to ",
    el("b", "", outcome.label),
    meaning ? `: ${meaning}.` : ".",
    isOverruled && ` The label decides; ${mark.verdict === "right" ? "Right" : "Wrong"} alone would say that ${usual}.`,
    earlier && earlier.label !== outcome.label && ` It replaces the correction to ${earlier.label}.`,
    outcome.note && ` The ${meaning ? "published " : ""}note is “${outcome.note}”.`,
  ];
}

/** The known labels that are like the text, or else all. Weaknesses are too many to list. @param {string[]} labels @param {string} text @param {(label: string) => void} choose */
function labelOffers(labels, text, choose) {
  const named = labels.filter((it) => !/^CWE-\d+$/.test(it));
  const alike = named.filter((it) => slugOf(it).includes(slugOf(text)));
  const chips = (alike.length ? alike : named).slice(0, MAX_OFFERS).map((it) => button("chip", () => choose(it), it));
  return ["Choose", ...chips, named.length < labels.length && "or type a weakness, such as CWE-79. A category or a view of CWE is no weakness."];
}

/**
 * @param {import("./data.js").Dataset} dataset @param {import("./marks.js").Marks} marks @param {import("./marks.js").Origin} origin
 * @param {Map<string, unknown>} row @param {() => void} onChange
 */
export function markForm(dataset, marks, origin, row, onChange) {
  const { key } = origin;
  const usual = marks.usualLabels(dataset, key, (name) => (row.has(name) ? asText(row.get(name)) : undefined));
  const labels = marks.earlier.labels ?? [];
  const [label, note, outcome, offers] = [el("input", "label"), el("input", "note"), el("p", "outcome"), el("div", "offers")];
  [label.ariaLabel, note.ariaLabel, note.placeholder, outcome.ariaLive] = ["Label", "Note", "Note", "polite"];
  [label.value, note.value] = [marks.byKey.get(key)?.label ?? "", marks.byKey.get(key)?.note ?? ""];
  const choices = Object.assign(el("datalist", "", labels.map((it) => el("option", "", it))), { id: "known-labels" });
  label.setAttribute("list", choices.id);
  /** @type {import("./marks.js").Verdict[]} */
  const verdicts = ["right", "wrong"];
  const show = () => {
    const mark = marks.byKey.get(key);
    const isRefused = mark !== undefined && !marks.outcome(mark);
    buttons.forEach((it, at) => (it.ariaPressed = String(mark?.verdict === verdicts[at])));
    label.disabled = note.disabled = unmark.disabled = !mark;
    label.placeholder = mark?.usual ? `Label: ${mark.usual}` : "Label";
    label.ariaInvalid = String(isRefused);
    outcome.classList.toggle("refused", isRefused);
    fill(outcome, outcomeWords(dataset, marks, key));
    fill(offers, isRefused ? labelOffers(labels, label.value, choose) : []);
  };
  /** @param {import("./marks.js").Verdict | undefined} verdict */
  const set = (verdict) => {
    if (!verdict) label.value = note.value = "";
    marks.set(origin, verdict ? { verdict, usual: usual[verdict], label: label.value, note: note.value } : null);
    show();
    onChange();
  };
  const edit = () => set(marks.byKey.get(key)?.verdict);
  // The button that was pressed goes away or is disabled, and the keys work only while the focus is in the dialog.
  const keepFocus = () => label.closest("dialog")?.focus();
  /** @param {string} chosen */
  const choose = (chosen) => {
    label.value = chosen;
    keepFocus();
    edit();
  };
  const remove = () => {
    keepFocus();
    set(undefined);
  };
  const buttons = verdicts.map((verdict) => {
    const toggle = () => {
      // A second press must not throw away what was typed.
      if (marks.byKey.get(key)?.verdict === verdict) return set(label.value || note.value ? verdict : undefined);
      // Right confirms a label. Wrong denies it, and a bare yes or no was only the other verdict in words.
      if (verdict === "wrong" || ["true", "false"].includes(respelt(label.value))) label.value = "";
      set(verdict);
    };
    return titled(button(`verdict ${verdict}`, toggle, verdict === "right" ? "✓ Right" : "✗ Wrong"), `Key: ${verdict[0]}`);
  });
  const unmark = button("verdict", remove, "Unmark");
  for (const input of [label, note]) input.addEventListener("input", edit);
  show();
  return el("div", "marking", buttons, label, choices, note, unmark, outcome, offers);
}
