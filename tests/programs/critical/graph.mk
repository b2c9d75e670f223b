# The longest chain is fetch, compile, link. Each step is `sleep` under a name of its own.
link: compile manual
	./link 0.1
compile: fetch
	./compile 0.6
fetch:
	./fetch 0.2
manual: icons
	./manual 0.2
icons:
	./icons 0.3
.PHONY: link compile fetch manual icons
