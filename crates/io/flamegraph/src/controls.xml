<foreignObject id="overlay" width="100%" height="100%" display="none">
<div xmlns="http://www.w3.org/1999/xhtml" id="toolbar">
<span id="status" role="status"></span>
<button id="reset" type="button" disabled="">Reset zoom</button>
<input id="search" type="search" placeholder="Search ( / )" aria-label="Search functions" title="Text or a regular expression. Escape clears it." spellcheck="false"/>
</div>
<div xmlns="http://www.w3.org/1999/xhtml" id="details" hidden=""></div>
</foreignObject>
