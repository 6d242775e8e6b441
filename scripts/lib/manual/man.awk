# Writes a man page for each command into the directory `out`. Needs read.awk.

function roff(text) {
	gsub(/\\/, "\\e", text)
	gsub(/-/, "\\-", text)
	gsub(/'/, "\\(aq", text)
	return text ~ /^\./ ? "\\&" text : text
}

function name_of(page,    name) {
	name = title[page]
	gsub(/ /, "-", name)
	return name
}

function put(text) {
	print text >file
}

function put_option(page, line,    names, list) {
	names = short[page, line] ? "\\fB" roff(short[page, line]) "\\fR, " : ""
	names = names "\\fB" roff(long[page, line]) "\\fR"
	put(".TP\n" names (value[page, line] ? " \\fI" roff(value[page, line]) "\\fR" : ""))
	put(roff(text[page, line]))
	if (long[page, line] == "--format" && (list = choices[page, "--format"])) {
		gsub(/ /, ", ", list)
		put(".br\nOne of: " list)
	}
}

function enter(wanted) {
	if (section != wanted)
		put(".SH " (section = wanted))
}

function put_line(page, line,    what, before) {
	what = kind[page, line]
	before = kind[page, line - 1]
	if (what == "group" || what == "option")
		enter("OPTIONS")
	else if (what != "gap" && section == "OPTIONS")
		enter(text[page, line] == "Examples:" ? "EXAMPLES" : "NOTES")
	else if (what != "gap" && before == "gap")
		put(".PP")
	if (what == "group")
		put(".SS " roff(text[page, line]))
	else if (what == "option")
		put_option(page, line)
	else if (what == "verbatim")
		put(".nf\n" roff(text[page, line]) "\n.fi")
	else if (what == "prose" && text[page, line] != "Examples:")
		put(roff(text[page, line]))
}

function put_commands(page,    other) {
	enter("COMMANDS")
	for (other = 1; other <= pages; other++)
		if (is_child(other, page))
			put(".TP\n.BR " roff(name_of(other)) " (1)\n" roff(summary[other]))
}

function put_overview() {
	enter("OPTIONS")
	put(".TP\n.BR \\-h \", \" \\-\\-help\nList the commands")
	put(".TP\n.BR \\-V \", \" \\-\\-version\nPrint the version")
	enter("PRIVILEGES")
	put("Tracing needs root, or CAP_BPF and CAP_PERFMON.")
	put(".B bpfprof doctor\nsays what is missing.")
	enter("ENVIRONMENT")
	put(".TP\n.B NO_COLOR\nUnless it is empty, a terminal gets no colour.")
	enter("EXIT STATUS")
	put(".TP\n.B 0\nDone.\n.TP\n.B 1\nFailed.\n.TP\n.B 2\nBad usage.")
	put(".TP\n.B 3\nThis kernel, machine or privilege cannot do it.")
	put(".TP\n.B 4\nUnder \\fB\\-\\-strict\\fR, something was lost or a fault was found.")
	put(".PP\nA command after \\fB\\-\\-\\fR that fails has its own status passed on.")
	enter("SEE ALSO")
	put("The manual, in share/doc/bpfprof under the installation's prefix.")
}

END {
	for (page = 1; page <= pages; page++) {
		file = out "/" name_of(page) ".1"
		put(".TH " toupper(name_of(page)) " 1 \"\" \"" version "\"")
		enter("NAME")
		put(name_of(page) " \\- " roff(summary[page]))
		enter("SYNOPSIS")
		put(".B " roff(title[page]) "\n" roff(usage[page]))
		enter("DESCRIPTION")
		for (line = 1; line <= lines[page]; line++)
			if (!has_commands[page] || kind[page, line] == "prose")
				put_line(page, line)
		if (has_commands[page])
			put_commands(page)
		if (page == 1)
			put_overview()
		else
			put(".SH SEE ALSO\n.BR bpfprof (1)")
		close(file)
	}
}
