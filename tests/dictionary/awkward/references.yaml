linked:
  tables:
    referred:
      reference: javascript:alert(1)
      columns:
        - value:
            reference: " JavaScript:alert(1)//https://example.org"
            description: "<img src=x onerror=alert(1)> \e[31m"
            tags: ["<b>tag</b>"]
