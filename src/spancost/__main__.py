from spancost.cli import main

raise SystemExit(main())
