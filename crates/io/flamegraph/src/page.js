// Zoom, search and hover details. Names are read from the drawing and only ever used as text.
"use strict";

(() => {
  /**
   * @typedef {object} Span A part of one row, in units of weight.
   * @property {number} row
   * @property {number} start
   * @property {number} weight
   *
   * @typedef {Span & {element: Element, name: string, facts: string[]}} Frame
   */

  /**
   * @template {Element} T
   * @param {string} id
   * @param {new () => T} type
   * @returns {T}
   */
  function find(id, type) {
    const element = document.getElementById(id);
    if (element instanceof type) return element;
    throw new Error(`the page has no #${id}`);
  }

  /**
   * @param {Element} element
   * @returns {Frame}
   */
  function readFrame(element) {
    const [row, start, weight] = (element.getAttribute("data-span") ?? "").split(" ").map(Number);
    const title = element.querySelector("title");
    const [name, ...facts] = (title?.textContent ?? "").split("\n");
    // The browser's own tooltip would cover ours.
    title?.remove();
    return { element, row, start, weight, name, facts };
  }

  const drawing = find("frames", SVGSVGElement);
  const toolbar = find("toolbar", HTMLElement);
  const status = find("status", HTMLElement);
  const resetButton = find("reset", HTMLButtonElement);
  const searchBox = find("search", HTMLInputElement);
  const details = find("details", HTMLElement);

  /** In pre-order. */
  const frames = Array.from(drawing.children, readFrame);
  const framesByElement = new Map(frames.map((frame) => [frame.element, frame]));
  /** @type {Span} */
  const everything = { row: -1, start: 0, weight: Number(drawing.dataset.total) };
  let zoomed = everything;
  const isZoomed = () => zoomed.weight < everything.weight;

  /** @type {(span: Span) => number} */
  const endOf = (span) => span.start + span.weight;
  /** @type {(a: Span, b: Span) => number} */
  const overlap = (a, b) => Math.max(0, Math.min(endOf(a), endOf(b)) - Math.max(a.start, b.start));
  /** @type {(weight: number, whole: Span) => string} */
  const share = (weight, whole) => `${((100 * weight) / whole.weight).toFixed(2)}%`;
  /** @type {(event: Event) => Frame | undefined} */
  const frameAt = ({ target }) =>
    target instanceof Element ? framesByElement.get(target.closest("svg") ?? target) : undefined;

  /** @param {Span} target */
  function zoom(target) {
    zoomed = target;
    for (const frame of frames) {
      const { element } = frame;
      const visible = overlap(frame, target);
      element.setAttribute("display", visible > 0 ? "inline" : "none");
      if (visible === 0) continue;
      const left = Math.max(0, frame.start - target.start);
      element.setAttribute("x", `${(100 * left) / target.weight}%`);
      element.setAttribute("width", `${(100 * visible) / target.weight}%`);
      element.classList.toggle("ancestor", frame.row < target.row);
    }
    resetButton.disabled = target === everything;
    details.hidden = true;
    search();
  }

  /**
   * Plain text comes first, since names such as `operator[]` are full of pattern characters.
   * @param {string} query
   * @returns {Frame[]}
   */
  function matching(query) {
    const text = query.toLowerCase();
    const literal = frames.filter((frame) => frame.name.toLowerCase().includes(text));
    if (literal.length > 0) return literal;
    try {
      const pattern = new RegExp(query, "i");
      return frames.filter((frame) => pattern.test(frame.name));
    } catch {
      // A pattern that is still being typed.
      return [];
    }
  }

  function search() {
    const query = searchBox.value;
    const matches = new Set(query ? matching(query) : []);
    for (const frame of frames) frame.element.classList.toggle("match", matches.has(frame));
    drawing.classList.toggle("searching", matches.size > 0);
    status.textContent = query ? describeMatches(matches) : "";
  }

  /**
   * @param {Set<Frame>} matches In pre-order.
   * @returns {string}
   */
  function describeMatches(matches) {
    if (matches.size === 0) return "No matches";
    let [inAll, inZoom, countedUpTo] = [0, 0, 0];
    for (const frame of matches) {
      // A match beneath another is already counted.
      if (frame.start < countedUpTo) continue;
      countedUpTo = endOf(frame);
      inAll += frame.weight;
      inZoom += overlap(frame, zoomed);
    }
    const ofZoom = isZoomed() ? `, ${share(inZoom, zoomed)} of the zoom` : "";
    return `Matched ${share(inAll, everything)} of all${ofZoom}`;
  }

  /** @param {MouseEvent} event */
  function showDetails(event) {
    const frame = frameAt(event);
    details.hidden = !frame;
    if (!frame) return;
    const name = document.createElementNS(details.namespaceURI, "strong");
    name.textContent = frame.name;
    const inZoom = isZoomed() && frame.row > zoomed.row;
    const ofZoom = inZoom ? `, ${share(frame.weight, zoomed)} of the zoom` : "";
    details.replaceChildren(name, frame.facts.join("\n") + ofZoom);

    const gap = 16;
    const { offsetWidth: width, offsetHeight: height } = details;
    const fitsBelow = event.clientY + height + gap < innerHeight;
    const left = Math.min(event.pageX + gap, innerWidth - width - 2 * gap);
    details.style.left = `${Math.max(0, left)}px`;
    details.style.top = `${event.pageY + (fitsBelow ? gap : -gap - height)}px`;
  }

  /** @param {KeyboardEvent} event */
  function onKey(event) {
    const typing = document.activeElement === searchBox;
    if (event.key === "/" && !typing) {
      event.preventDefault();
      searchBox.focus();
      searchBox.select();
    } else if (event.key === "Escape" && (typing || searchBox.value)) {
      searchBox.value = "";
      searchBox.blur();
      search();
    } else if (event.key === "Escape") {
      zoom(everything);
    }
  }

  drawing.addEventListener("click", (event) => zoom(frameAt(event) ?? zoomed));
  drawing.addEventListener("mousemove", showDetails);
  drawing.addEventListener("mouseleave", () => (details.hidden = true));
  resetButton.addEventListener("click", () => zoom(everything));
  searchBox.addEventListener("input", search);
  addEventListener("keydown", onKey);
  // Fixed positioning has no effect inside an SVG.
  addEventListener("scroll", () => (toolbar.style.marginTop = `${scrollY}px`));
  drawing.classList.add("interactive");
  find("overlay", SVGElement).removeAttribute("display");
})();
