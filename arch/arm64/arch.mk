TRIPLE := aarch64-linux-gnu
