# Writes the completion for zsh: one function for each command. Needs read.awk.

function quoted(text) {
	gsub(/'/, "'\"'\"'", text)
	return "'" text "'"
}

function plain(text) {
	gsub(/\[|\]|:/, "\\\\&", text)
	return text
}

function function_of(page,    name) {
	name = "_" title[page]
	gsub(/[ -]/, "_", name)
	return name
}

function put_option(page, line,    what, rest) {
	what = takes(page, line)
	rest = "[" plain(text[page, line]) "]"
	if (what)
		rest = rest ":" plain(value[page, line]) ":" \
			(what == "words" ? "(" choices[page, long[page, line]] ")" : action[what])
	if (short[page, line])
		print "\t\t" quoted("*" short[page, line] (what ? "+" : "") rest) " \\"
	print "\t\t" quoted("*" long[page, line] (what ? "=" : "") rest) " \\"
}

function put_options(page,    line) {
	print "\tlocal dashes=${words[(i)--]}\n\tif ((dashes < CURRENT)); then"
	print "\t\tshift $dashes words\n\t\t((CURRENT -= dashes))\n\t\t_normal\n\t\treturn\n\tfi"
	print "\t_arguments -s \\"
	for (line = 1; line <= lines[page]; line++)
		if (kind[page, line] == "option")
			put_option(page, line)
	print "\t\t" quoted("*: :(" words[page] ")")
}

function put_commands(page,    other) {
	print "\tlocal -a choices=("
	for (other = 1; other <= pages; other++)
		if (is_child(other, page))
			print "\t\t" quoted(last_word(other) ":" summary[other])
	print "\t\t'--help:List these'" (page == 1 ? " '--version:Print the version'" : "") "\n\t)"
	print "\tif ((CURRENT == 2)); then\n\t\t_describe command choices\n\t\treturn\n\tfi"
	print "\tlocal next=" function_of(page) "_${words[2]//-/_}"
	print "\tshift words\n\t((CURRENT--))\n\t(($+functions[$next])) && $next"
}

END {
	action["file"] = "_files"
	action["directory"] = "_directories"
	action["pid"] = "_pids"
	action["other"] = " "
	print "#compdef bpfprof\n# Made from bpfprof's --help."
	for (page = 1; page <= pages; page++) {
		print "\n" function_of(page) "() {"
		if (has_commands[page])
			put_commands(page)
		else
			put_options(page)
		print "}"
	}
	print "\n_bpfprof \"$@\""
}
