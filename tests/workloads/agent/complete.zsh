# zsh -f complete.zsh DIRECTORY LINE: types LINE and a tab into a real zsh, and prints the result.
zmodload zsh/zpty
zpty shell zsh -f -i
zpty -w shell "fpath=($1 \$fpath); autoload compinit; compinit -u -D; bindkey -e; echo RE''ADY"
zpty -r shell seen '*READY*'
zpty -w shell "$2"$'\t\C-aprint -r -- "GOT"":" \C-e "END"":"'
zpty -r shell seen '*END:*'
zpty -d shell
print -r -- ${${seen##*GOT: }%% END:*}
