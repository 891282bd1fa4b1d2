from quench.cli import main

raise SystemExit(main())
