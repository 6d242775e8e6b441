# Writes the two functions that complete.bash asks. Needs read.awk.

function offers(page,    list, other, line) {
	list = page == 1 ? " --help --version" : has_commands[page] ? " --help" : " " words[page]
	for (other = 1; other <= pages; other++)
		if (is_child(other, page))
			list = list " " last_word(other)
	for (line = 1; line <= lines[page]; line++)
		if (kind[page, line] == "option")
			list = list " " long[page, line]
	return trim(list)
}

function pattern(page, option) {
	return "'" title[page] " " option "'"
}

END {
	print "\n_bpfprof_offers() {\n\tcase $1 in"
	for (page = 1; page <= pages; page++)
		print "\t'" title[page] "') echo '" offers(page) "' ;;"
	print "\t*) return 1 ;;\n\tesac\n}\n\n_bpfprof_takes() {\n\tcase $1 in"
	for (page = 1; page <= pages; page++) {
		for (line = 1; line <= lines[page]; line++) {
			if (kind[page, line] != "option" || !(what = takes(page, line)))
				continue
			patterns = pattern(page, long[page, line])
			if (short[page, line])
				patterns = patterns " | " pattern(page, short[page, line])
			if (what == "words")
				what = what " " choices[page, long[page, line]]
			print "\t" patterns ") echo '" what "' ;;"
		}
	}
	print "\tesac\n}\n\ncomplete -F _bpfprof bpfprof"
}
