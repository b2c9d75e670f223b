// Says so if the page cannot start. It comes first in the file, so it runs even if the rest is missing.
"use strict";

/** @param {string} message */
function giveUp(message) {
  const failure = document.createElement("p");
  failure.id = "failure";
  failure.role = "alert";
  failure.textContent = message;
  document.body.replaceChildren(failure);
  document.body.removeAttribute("aria-busy");
}

const ADVICE = "Copy the file again, or write it again with tracewright view.";

// The template is the file's last element.
const isWhole = () => document.querySelector("template#end") !== null;

addEventListener("DOMContentLoaded", () => {
  if (!isWhole()) giveUp(`This page's file is cut short. ${ADVICE}`);
});

/** @param {Event} event */
function onError(event) {
  if (!document.body?.hasAttribute("aria-busy")) return;
  event.preventDefault();
  const cause = event instanceof ErrorEvent ? event.message : "a script did not load";
  giveUp(`This page's file is damaged, or the browser is from before 2023 (${cause}). ${ADVICE}`);
}

// A script's failure to load does not bubble, so it is caught on its way down.
addEventListener("error", onError, { capture: true });
