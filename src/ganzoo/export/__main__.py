from ganzoo.export import main

main()
