# Reads the help texts that scripts/manual has gathered. A writer's END then finds, for each of
# `pages`: its title, summary, usage, positional `words`, and its lines[], each with a kind.

function trim(text) {
	sub(/^ +/, "", text)
	sub(/ +$/, "", text)
	return text
}

function add(what, content) {
	line = ++lines[pages]
	kind[pages, line] = what
	text[pages, line] = content
}

function read_option(    names, parts) {
	names = trim($0)
	sub(/  .*/, "", names)
	add("option", trim(substr(trim($0), length(names) + 1)))
	if (names ~ /^-., /) {
		short[pages, line] = substr(names, 1, 2)
		names = substr(names, 5)
	}
	split(names, parts, "=")
	long[pages, line] = parts[1]
	value[pages, line] = parts[2]
	has_options[pages] = 1
}

# "file", "directory", "pid", "words", "other", or "" for an option without a value.
function takes(page, line,    name) {
	name = value[page, line]
	if ((page, long[page, line]) in choices)
		return "words"
	if (name ~ /^(FILE|BASE)/)
		return "file"
	if (name ~ /^(DIR|PATH)/)
		return "directory"
	return name ~ /^[PT]ID/ ? "pid" : name ? "other" : ""
}

function is_child(page, parent) {
	return title[page] ~ "^" title[parent] " [^ ]+$"
}

function last_word(page) {
	return substr(title[page], match(title[page], /[^ ]+$/))
}

/^@page / { title[++pages] = substr($0, 7); next }
/^@summary / { summary[pages] = substr($0, 10); next }
/^@choices / { choices[pages, $2] = substr($0, length($2) + 11); next }
/ --help shows a / { has_commands[pages] = 1; next }

/^Usage: / {
	usage[pages] = substr($0, length(title[pages]) + 9)
	if (match($0, /[a-z]+(\|[a-z]+)+/)) {
		words[pages] = substr($0, RSTART, RLENGTH)
		gsub(/\|/, " ", words[pages])
	}
	next
}

/^  (-., |    )--[a-z]/ { read_option(); next }
/^ [^ ].*:$/ { add("group", substr($0, 2, length($0) - 2)); next }
/^  / { add("verbatim", $0); next }
{ add($0 == "" ? "gap" : "prose", $0) }
