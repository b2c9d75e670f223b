// What was recorded, how far it can be trusted, and what the page has summarised.
import { data, tables } from "page/data.mjs";
import { find, make, say, withCode } from "page/dom.mjs";
import { count, counted, percent, plain, time } from "page/format.mjs";

/** @returns {string[]} */
function summaries() {
  const merged = Object.values(tables)
    .filter(({ step }) => step > 0)
    .map(({ count: counts, noun, step }) => {
      const records = counts.reduce((sum, some) => sum + some, 0);
      return `${count(records)} ${noun} are summed in steps of ${time(step)}`;
    });
  const { sharingThreads, shortenedShare, linelessShare, pathless, cutTexts } = data.summarised;

  const notes = [
    merged.length > 0 &&
      `${merged.join("; ")}. Totals are exact, but a range's ends are estimated.`,
    data.types.some((type) => type.stride > 1) &&
      `${count(tables.listed.rows)} events are listed with their fields: the slowest, the unwound, ` +
        "the unfinished, the severe, all of each rare kind, and an even pick of the others.",
    shortenedShare > 0 &&
      `Rare stacks, with up to ${percent(shortenedShare, 1)} of the weight, have callers left out. Self weights are exact.`,
    linelessShare > 0 &&
      `Stacks with up to ${percent(linelessShare, 1)} of the weight lack their callers' lines, so a line's total may be too low.`,
    sharingThreads > 0 && `The ${count(sharingThreads)} least busy threads share a row.`,
    cutTexts > 0 &&
      `Names or fields are cut short in ${counted(cutTexts, "place")}, each marked with “…”.`,
    pathless > 0 &&
      `${count(pathless)} spans and calls are in no flame graph: they began earlier, or nest in too many ways.`,
  ].filter((note) => note !== false);
  if (notes.length > 0) notes.push("For all of a part, run `view` with `--since` and `--until`.");
  return notes;
}

export function showHeading() {
  const { title, baseline, facts, health, warnings, minorWarnings } = data.heading;
  document.title = `${plain(title)} – Tracewright`;
  find("#title").title = plain(title);
  say(find("#title"), title);
  const compared = baseline === null ? [] : [`compared with ${baseline}`];
  find("#facts").append(...[...facts, ...compared].map((fact) => make("li", "", fact)));

  const none = minorWarnings > 0 ? "No serious warnings" : "No warnings";
  const verdict = warnings.length > 0 ? counted(warnings.length, "warning") : none;
  const minor = ` \`report --view health\` has ${counted(minorWarnings, "warning")} of little effect.`;
  find("#status").replaceChildren(
    make("strong", "", `${verdict}.`),
    make("span", "muted", ` ${health}.`, ...(minorWarnings > 0 ? withCode(minor) : [])),
  );
  find("#status").classList.toggle("warned", warnings.length > 0);
  for (const { message, advice, excerpt } of warnings) {
    const lines = excerpt?.split("\n").map((line) => make("pre", "", line)) ?? [];
    find("#warnings").append(
      make("li", "", make("strong", "", ...withCode(message)), ...lines, ...withCode(advice)),
    );
  }
  const notes = summaries();
  find("#summarised").hidden = notes.length === 0;
  find("#summarised").append(...withCode(notes.join(" ")));
  find("#status").classList.toggle("brief", warnings.length + notes.length === 0);
}
